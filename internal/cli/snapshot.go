package cli

import (
	"fmt"
	"io"
	"time"

	"github.com/spf13/cobra"

	"sublet/internal/agent"
	"sublet/internal/cli/settings"
	"sublet/internal/format/report"
	"sublet/internal/host/guest/oomd"
	"sublet/internal/host/workingset"
	"sublet/internal/model/timeline"
)

func newSnapshot() *cobra.Command {
	var (
		pids   []int
		keep   []string
		budget time.Duration
		path   string
	)
	cmd := &cobra.Command{
		Use:   "snapshot -o FILE",
		Short: "Record which pages of your programs and files are in memory",
		Long: `snapshot records which pages are in memory, and never what they hold. With neither --pid
nor --keep it takes what the agent would: all your processes, and your cached files.`,
		Example: "  sublet snapshot -o desk.snapshot\n  sublet snapshot --pid 4242 --keep ~/thesis -o thesis.snapshot",
		RunE: func(cmd *cobra.Command, _ []string) error {
			if err := resolveKeep(keep); err != nil {
				return err
			}
			if err := checkFiles(keep, path); err != nil {
				return err
			}
			scope := agent.Scope(keep, budget)
			if named := cmd.Flags().Changed("keep"); named || len(pids) > 0 {
				if !named {
					// The setting is for what the agent keeps.
					keep = nil
				}
				scope = workingset.Scope{PIDs: pids, Keep: keep, Budget: budget}
			}
			began := time.Now()
			snapshot, err := workingset.Take(cmd.Context(), scope)
			if err == nil {
				err = snapshot.Save(path)
			}
			if err != nil {
				return err
			}
			result := struct {
				workingset.Summary
				Duration timeline.Seconds `json:"duration_s"`
			}{snapshot.Summary(), timeline.Seconds(time.Since(began))}
			return show(cmd, result, func(w io.Writer) error {
				fmt.Fprintf(w, "Recorded %s in memory, of %s and %s, in %s.\n", report.Bytes(result.ResidentBytes),
					report.Count(result.Files, "file"), report.Count(result.Processes, "process"), report.Plain(path))
				return describeSkips(w, "Left out", result.Skipped)
			})
		},
	}
	cmd.Flags().IntSliceVar(&pids, "pid", nil, "take the process with this `id`, and the files that it maps or holds open; may be repeated")
	keepFlags(cmd, &keep, &budget)
	cmd.Flags().StringVarP(&path, "output", "o", "", "write the snapshot to this `file`")
	_ = cmd.MarkFlagRequired("output")
	return withJSON(cmd)
}

func keepFlags(cmd *cobra.Command, keep *[]string, budget *time.Duration) {
	cmd.Flags().StringArrayVar(keep, "keep", nil, "take the cached files under this `path`; may be repeated (default: your home folder)")
	durationFlag(cmd, budget, "snapshot-budget", "spend at most this long looking for cached files to keep (the agent's default: 2s, or 1m with --keep)")
	settings.Mark(cmd.Flags(), "keep", "snapshot-budget")
}

func describeSkips(w io.Writer, verdict string, skips []workingset.Skip) error {
	var table report.Table
	for _, skip := range skips {
		text := fmt.Sprintf("%s (%d", skip.Reason, skip.Count)
		if skip.Bytes > 0 {
			text += ", " + report.Bytes(skip.Bytes)
		}
		if skip.Example != "" {
			text += ", such as " + skip.Example
		}
		table.Add(verdict+":", text+")")
		if remedy := skip.Remedy(true); remedy != "" {
			table.Add("", "remedy: "+remedy)
		}
	}
	return table.Write(w)
}

// resolveKeep passes each path of --keep through existingPath, in place.
func resolveKeep(paths []string) (err error) {
	for i := 0; i < len(paths) && err == nil; i++ {
		paths[i], err = existingPath("--keep", paths[i])
	}
	return err
}

func newRestore() *cobra.Command {
	return withJSON(&cobra.Command{
		Use:   "restore FILE",
		Short: "Bring the pages of a snapshot back into memory",
		Long: `restore only reads. It returns when the pages are in memory, checks that they are, and
says what it could not bring back, such as a file that has since been deleted.`,
		Example: "  sublet restore desk.snapshot",
		RunE: func(cmd *cobra.Command, args []string) error {
			snapshot, err := workingset.Load(args[0])
			if err != nil {
				return err
			}
			progress := report.NewProgress(cmd.ErrOrStderr(), "Restoring "+report.Bytes(snapshot.Summary().ResidentBytes))
			done, err := workingset.Restore(cmd.Context(), snapshot, workingset.Options{Progress: progress.Set, Pause: new(oomd.Watch).MustPause})
			progress.Clear()
			if err != nil {
				return err
			}
			result := struct {
				workingset.Report
				Seconds float64 `json:"duration_s"`
			}{done, done.Duration.Seconds()}
			return show(cmd, result, func(w io.Writer) error {
				fmt.Fprintf(w, "%s of %s is in memory; %s had to be read back, in %v.\n", report.Bytes(done.RestoredBytes),
					report.Bytes(done.WantedBytes), report.Bytes(done.ReadBytes), done.Duration.Round(time.Millisecond))
				if done.UnknownBytes > 0 {
					fmt.Fprintf(w, "Another %s was read, in files of which the kernel does not tell you what is cached.\n", report.Bytes(done.UnknownBytes))
				}
				return describeSkips(w, "Not restored", done.Skipped)
			})
		},
	})
}

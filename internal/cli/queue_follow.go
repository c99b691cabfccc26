package cli

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"sync"
	"time"

	"github.com/spf13/cobra"

	"sublet/internal/agent/queue"
	"sublet/internal/format/report"
	"sublet/internal/host/clock"
)

func newLogs() *cobra.Command {
	var follow bool
	cmd := queueCommand(&cobra.Command{
		Use:               "logs [ID]",
		Short:             "Print a job's output and errors",
		Long:              `logs prints what a job has written. With no id, that is the job that started last.`,
		Example:           "  sublet logs 12\n  sublet logs --follow",
		ValidArgsFunction: completeIDs(),
	}, func(q *jobQueue, args []string) error {
		id, err := q.logged(args)
		if err != nil {
			return err
		}
		defer q.noteUnstarted(id)
		if !follow {
			return q.Log(q.cmd.Context(), id, q.cmd.OutOrStdout(), false)
		}
		return q.attend(func(ctx context.Context) error { return q.Log(ctx, id, q.cmd.OutOrStdout(), true) }, func(context.Context) error {
			note(q.cmd, "No agent is running, so the job does not go on; `sublet wait` starts one.")
			return errLeftAlone
		})
	})
	cmd.Flags().BoolVarP(&follow, "follow", "f", false, "go on printing until the job has finished")
	return cmd
}

// noteUnstarted says why a job has no log, if that is because it has never started.
func (q *jobQueue) noteUnstarted(id queue.ID) {
	jobs, err := q.Jobs(queue.Filter{IDs: []queue.ID{id}})
	if err != nil || len(jobs) == 0 || jobs[0].Attempts > 0 {
		return
	}
	why := cmp.Or(jobs[0].Reason, "it is "+string(jobs[0].State)+", and has not started")
	note(q.cmd, "Job %d has no output: %s.", id, report.Plain(why))
}

// logged returns the job whose log is wanted. Of several, that is the one that started last,
// or else the first.
func (q *jobQueue) logged(args []string) (queue.ID, error) {
	ids, err := q.ids(args)
	if err != nil {
		return 0, err
	}
	if len(ids) == 1 {
		return ids[0], nil
	}
	jobs, err := q.Jobs(queue.Filter{IDs: ids})
	if err != nil || len(jobs) == 0 {
		return 0, cmp.Or(err, errors.New("there is no job yet; queue one with `sublet submit -- COMMAND`"))
	}
	job := slices.MaxFunc(jobs, func(a, b queue.Job) int { return a.Started.Compare(b.Started) })
	note(q.cmd, "Job %d, %s: %s", job.ID, job.State, sayJob(job))
	return job.ID, nil
}

func newWait() *cobra.Command {
	return queueCommand(&cobra.Command{
		Use:   "wait [ID...]",
		Short: "Wait for jobs to finish, and fail unless all succeeded",
		Long: `wait exits with 0 if all of the jobs succeeded, and otherwise with 1. With no id, that
is every job in the queue. If no agent is running, it starts yours, or fails with the reason.`,
		Example:           "  sublet wait && ./report.sh\n  sublet wait 12 20-24",
		Args:              cobra.ArbitraryArgs,
		ValidArgsFunction: completeIDs(unfinished...),
	}, func(q *jobQueue, args []string) error {
		ids, err := q.ids(args)
		if err != nil {
			return err
		}
		var unsuccessful []queue.Job
		err = q.attend(func(ctx context.Context) (err error) {
			unsuccessful, err = q.Wait(ctx, ids...)
			return err
		}, q.startAgent)
		if err != nil || len(unsuccessful) == 0 {
			return err
		}
		for _, job := range unsuccessful[max(0, len(unsuccessful)-fewJobs):] {
			note(q.cmd, "Job %d (%s): %s", job.ID, sayJob(job), report.Plain(cmp.Or(job.Reason, string(job.State))))
		}
		return fmt.Errorf("%s did not succeed; `sublet logs ID` shows what one wrote", report.Count(len(unsuccessful), "job"))
	})
}

// errLeftAlone says that the wait goes on with no agent.
var errLeftAlone = errors.New("no agent was started")

// attend calls wait, and keeps that from being a silent wait for nothing. It says why the
// machine is not lent, and calls noAgent whenever the agent has been gone for longer than a
// restart takes. An error from that ends the wait.
func (q *jobQueue) attend(wait, noAgent func(context.Context) error) error {
	patience := 4 * time.Second
	if q.system {
		patience = time.Minute
	}
	ctx, end := context.WithCancelCause(q.cmd.Context())
	var watching sync.WaitGroup
	watching.Go(func() {
		seen, explained := time.Now(), false
		for clock.Sleep(ctx, time.Second) == nil {
			switch {
			case q.AgentRunning():
				seen = time.Now()
				explained = explained || q.explainIdle()
			case time.Since(seen) > patience:
				if err := noAgent(ctx); errors.Is(err, errLeftAlone) {
					return
				} else if err != nil {
					end(err)
				}
				seen = time.Now()
			}
		}
	})
	err := wait(ctx)
	end(nil)
	watching.Wait()
	if errors.Is(err, context.Canceled) {
		return context.Cause(ctx)
	}
	return err
}

// explainIdle says why no job runs, and reports whether it had to.
func (q *jobQueue) explainIdle() bool {
	why := q.whyIdle()
	if why != "" {
		note(q.cmd, "Waiting. %s", report.Plain(why))
	}
	return why != ""
}

package cli

import (
	"bytes"
	"crypto/sha256"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"time"

	"github.com/spf13/cobra"

	"sublet/internal/format/fileio"
	"sublet/internal/format/presence"
	"sublet/internal/host/statefile"
	"sublet/internal/model/timeline"
)

// gapsFile is the --gaps of a command that writes it. Most commands read that flag, so
// naming a file is not taken as leave to replace it.
type gapsFile struct {
	path  string
	force bool
}

func (g *gapsFile) register(cmd *cobra.Command) {
	cmd.Flags().StringVar(&g.path, "gaps", "", "write the gaps, the times when presence is unknown, to this CSV `file`")
	cmd.Flags().BoolVar(&g.force, "force", false, "replace a --gaps file that this command did not write")
}

// receipt lets a command know a file as its own. It is kept in the user's cache, and
// holds only a hash.
type receipt struct {
	Version int    `json:"version"`
	Hash    string `json:"hash"`
}

const receiptVersion = 1

func hashOf(parts ...any) string {
	return fmt.Sprintf("%x", sha256.Sum256(fmt.Appendf(nil, "%q", parts)))
}

// write replaces a file only if nothing is lost by that, or if the same command wrote it
// from the same source, and it has not changed since.
func (g gapsFile) write(cmd *cobra.Command, source string, trace timeline.Trace, zone *time.Location) error {
	if g.path == "" {
		return nil
	}
	gaps := map[string]timeline.Spans{}
	for _, machine := range trace {
		gaps[machine.Name] = machine.Gaps
	}
	var text bytes.Buffer
	if err := presence.WriteSpans(&text, gaps, zone); err != nil {
		return err
	}
	source, _ = filepath.Abs(source)
	receiptFor := func(content []byte) receipt {
		return receipt{receiptVersion, hashOf(cmd.CommandPath(), source, content)}
	}
	if info, err := os.Stat(g.path); err == nil && info.Mode().IsRegular() && info.Size() > 0 && !g.force {
		var last receipt
		old, _ := os.ReadFile(g.path)
		_ = statefile.Read(g.receiptPath(), receiptVersion, &last)
		if !bytes.Equal(old, text.Bytes()) && last != receiptFor(old) {
			return usagef("%s exists, and here --gaps writes its file; choose another name, or add --force to replace it", g.path)
		}
	}
	err := fileio.Write(g.path, func(w io.Writer) error {
		_, err := w.Write(text.Bytes())
		return err
	})
	if path := g.receiptPath(); err == nil && path != "" {
		// Without a receipt, the next run only asks for --force.
		_ = statefile.Write(path, receiptFor(text.Bytes()))
	}
	return err
}

func (g gapsFile) receiptPath() string {
	cache, err := os.UserCacheDir()
	if err != nil {
		return ""
	}
	path, _ := filepath.Abs(g.path)
	return filepath.Join(cache, "sublet", "written", hashOf(path)[:32]+".json")
}

// Command generate writes the parts of a package that follow from sublet's
// commands: the manual pages, the shell completions and the configuration file.
//
//	generate FOLDER VERSION UNIX-TIME
package main

import (
	"bytes"
	"compress/gzip"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strconv"
	"time"

	"github.com/spf13/cobra"

	"sublet/internal/cli"
)

func main() {
	if err := run(os.Args[1:]); err != nil {
		fmt.Fprintln(os.Stderr, "generate:", err)
		os.Exit(1)
	}
}

func run(args []string) error {
	if len(args) != 3 {
		return errors.New("give a folder, a version and a Unix time")
	}
	seconds, err := strconv.ParseInt(args[2], 10, 64)
	if err != nil {
		return err
	}
	dir, root := args[0], cli.Commands()
	pages, err := manual(cli.Commands(), args[1], time.Unix(seconds, 0).UTC())
	if err != nil {
		return err
	}
	for name, page := range pages {
		if err := writePage(dir, name, page); err != nil {
			return err
		}
	}
	return errors.Join(
		os.WriteFile(filepath.Join(dir, "config.toml"), []byte(configuration(root)), 0o644),
		root.GenBashCompletionFileV2(filepath.Join(dir, "sublet.bash"), true),
		root.GenZshCompletionFile(filepath.Join(dir, "sublet.zsh")),
		root.GenFishCompletionFile(filepath.Join(dir, "sublet.fish"), true))
}

// writePage compresses a page into the folder of its section, which ends its name.
func writePage(dir, name string, page []byte) error {
	var packed bytes.Buffer
	packer := gzip.NewWriter(&packed)
	_, err := packer.Write(page)
	dir = filepath.Join(dir, "man"+name[len(name)-1:])
	if err := errors.Join(err, packer.Close(), os.MkdirAll(dir, 0o755)); err != nil {
		return err
	}
	return os.WriteFile(filepath.Join(dir, name+".gz"), packed.Bytes(), 0o644)
}

// commands lists a command and those below it that the help shows, parents first.
func commands(cmd *cobra.Command) []*cobra.Command {
	all := []*cobra.Command{cmd}
	for _, child := range cmd.Commands() {
		if child.IsAvailableCommand() {
			all = append(all, commands(child)...)
		}
	}
	return all
}

package cli

import (
	"bytes"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"slices"

	"sublet/internal/format"
	"sublet/internal/format/fileio"
	"sublet/internal/study/drawing"
)

// writeIfNamed writes a file that a flag may have asked for.
func writeIfNamed(path string, fill func(io.Writer) error) error {
	if path == "" {
		return nil
	}
	return fileio.Write(path, fill)
}

// checkPlot refuses a --plot that does not name a picture. An empty path is none.
func checkPlot(path string) error {
	if _, err := drawing.PictureFormat(path); path != "" && err != nil {
		return usagef("--plot: %w", err)
	}
	return nil
}

// writePlot draws the picture that --plot may have asked for, in the format that
// its name ends in.
func writePlot(path string, draw func(w io.Writer, format string) error) error {
	// checkPlot has refused a name of no format.
	kind, _ := drawing.PictureFormat(path)
	return writeIfNamed(path, func(w io.Writer) error { return draw(w, kind) })
}

// checkFiles refuses inputs and outputs that cannot all be used as they are named.
// An empty name is a file that was not asked for.
func checkFiles(inputs []string, outputs ...string) error {
	named := map[string]bool{}
	for _, output := range outputs {
		path, err := filepath.Abs(output)
		switch {
		case output == "":
			continue
		case err != nil:
			return err
		case output == "-":
			return usagef("standard output carries the report, so - cannot be written; name a file")
		case named[path]:
			return usagef("two outputs both name %s; give each its own file", output)
		}
		named[path] = true
	}
	if err := oneStandardInput(inputs); err != nil {
		return err
	}
	return keepInputs(inputs, outputs...)
}

// keepInputs refuses an output that would replace one of the inputs.
func keepInputs(inputs []string, outputs ...string) error {
	inputs = slices.Clone(inputs)
	for _, input := range inputs {
		if format.IsFolder(input) {
			// A folder that cannot be listed fails when it is read.
			files, _ := format.FolderFiles(input)
			inputs = append(inputs, files...)
		}
	}
	for _, output := range outputs {
		written, err := os.Stat(output)
		for _, input := range inputs {
			if read, readErr := statInput(input); err == nil && readErr == nil && read.Mode().IsRegular() && os.SameFile(read, written) {
				if input == "-" {
					return usagef("writing %s would replace the file on standard input; choose another name", output)
				}
				return usagef("writing %s would replace the input %s; choose another name", output, input)
			}
		}
	}
	return nil
}

// keepOthers refuses outputs that the command names itself, if one is there already and
// does not have the mark near its start.
func keepOthers(mark string, outputs ...string) error {
	for _, output := range outputs {
		file, err := os.Open(output)
		if err != nil {
			continue
		}
		head, _ := io.ReadAll(io.LimitReader(file, 4096))
		_ = file.Close()
		if len(head) > 0 && !bytes.Contains(head, []byte(mark)) {
			return usagef("%s is there already, and sublet did not write it; move it, or choose another folder", output)
		}
	}
	return nil
}

// statInput describes an input's file. For "-" that is the one on standard input.
func statInput(path string) (os.FileInfo, error) {
	if path == "-" {
		return os.Stdin.Stat()
	}
	return os.Stat(path)
}

// oneStandardInput refuses to read more than one of the inputs from "-".
func oneStandardInput(inputs []string) error {
	if first := slices.Index(inputs, "-"); first >= 0 && slices.Contains(inputs[first+1:], "-") {
		return usagef("only one input can come from standard input")
	}
	return nil
}

// inputName names an input without its folder, which a page's readers need not see.
func inputName(path string) string {
	if path == "-" {
		return "standard input"
	}
	return filepath.Base(path)
}

// existingPath makes a path absolute, and refuses one that is not there.
func existingPath(flag, path string) (string, error) {
	if _, err := os.Stat(path); err != nil {
		return "", fmt.Errorf("%s: %w", flag, err)
	}
	return filepath.Abs(path)
}

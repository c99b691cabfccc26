package slurm

import (
	"fmt"
	"io"
	"os"
	"path/filepath"
	"regexp"
	"strings"

	"sublet/internal/host/atomicfile"
)

// tokenText is NODE:SECRET.
var tokenText = regexp.MustCompile(`^([^:]+):[A-Z2-7]{26,64}$`)

func readToken(path string) (token, node string, err error) {
	file, err := os.Open(path)
	if err != nil {
		return "", "", fmt.Errorf("cannot read the relay's token: %w", err)
	}
	defer file.Close()
	text, err := io.ReadAll(io.LimitReader(file, 256))
	if err != nil {
		return "", "", fmt.Errorf("cannot read the relay's token: %w", err)
	}
	match := tokenText.FindStringSubmatch(strings.TrimSpace(string(text)))
	if match == nil || CheckName(match[1]) != nil {
		return "", "", fmt.Errorf("%s does not hold a token from `sublet relay add`", path)
	}
	return match[0], match[1], nil
}

// WriteToken writes a node's token to NODE.token in a folder. It makes a new file, since
// an earlier one may be open to others.
func WriteToken(folder, node, token string) error {
	if err := os.MkdirAll(folder, 0o700); err != nil {
		return err
	}
	return atomicfile.Write(filepath.Join(folder, node+".token"), 0o600, func(file *os.File) error {
		_, err := fmt.Fprintln(file, token)
		return err
	})
}

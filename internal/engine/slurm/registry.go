package slurm

import (
	"context"
	"crypto/rand"
	"crypto/sha256"
	"crypto/subtle"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"strings"

	"sublet/internal/engine"
	"sublet/internal/host/atomicfile"
	"sublet/internal/host/statefile"
)

// Registry lists the nodes that a relay may change: a file for each, in a state
// folder, with the hash of its token. A running relay sees changes at once.
type Registry struct{ StateDir string }

type tokenRecord struct {
	Version int    `json:"version"`
	Hash    string `json:"token_sha256"`
}

var errUnknownToken = errors.New("the token is not that of a listed node; make one with `sublet relay add`")

func (r Registry) folder() string { return filepath.Join(r.StateDir, "relay") }

func (r Registry) path(node string) string { return filepath.Join(r.folder(), node+".json") }

// hash need not be slow, because a token is 128 random bits.
func hash(token string) string { return fmt.Sprintf("%x", sha256.Sum256([]byte(token))) }

// Add lists a node, and ends its earlier token. The new token, which is
// NODE:SECRET, is handed to deliver first, so that a failure there changes nothing.
func (r Registry) Add(node string, deliver func(token string) error) error {
	if err := CheckName(node); err != nil {
		return err
	}
	token := node + ":" + rand.Text()
	if err := deliver(token); err != nil {
		return err
	}
	return statefile.Write(r.path(node), tokenRecord{fileVersion, hash(token)})
}

// Remove ends a node's token, and closes the node, which nothing else would now do.
// A retired node stays open.
func (r Registry) Remove(ctx context.Context, tools Tools, node string) error {
	if err := CheckName(node); err != nil {
		return err
	}
	if err := os.Remove(r.path(node)); errors.Is(err, fs.ErrNotExist) {
		return fmt.Errorf("%s is not listed in %s", node, r.folder())
	} else if err != nil {
		return err
	}
	if r.isRetired(node) {
		return r.unmarkRetired(node)
	}
	if err := newNode(tools, node, r.StateDir).Tell(ctx, engine.Offer{}); err != nil {
		return fmt.Errorf("%s is no longer listed, but may still be open to jobs: %w", node, err)
	}
	return nil
}

// Nodes returns the listed nodes, in order.
func (r Registry) Nodes() ([]string, error) {
	files, err := os.ReadDir(r.folder())
	if err != nil && !errors.Is(err, fs.ErrNotExist) {
		return nil, err
	}
	nodes := []string{}
	for _, file := range files {
		if node, ok := strings.CutSuffix(file.Name(), ".json"); ok && CheckName(node) == nil {
			nodes = append(nodes, node)
		}
	}
	return nodes, nil
}

// identify returns the node whose token this is.
func (r Registry) identify(token string) (string, error) {
	node, _, _ := strings.Cut(token, ":")
	if CheckName(node) != nil {
		return "", errUnknownToken
	}
	var entry tokenRecord
	if err := statefile.Read(r.path(node), fileVersion, &entry); err != nil && !errors.Is(err, fs.ErrNotExist) {
		return "", err
	}
	if subtle.ConstantTimeCompare([]byte(entry.Hash), []byte(hash(token))) != 1 {
		return "", errUnknownToken
	}
	return node, nil
}

// retiredPath is an empty file that says that a listed node has no agent, so that
// the relay does not close it for silence.
func (r Registry) retiredPath(node string) string { return filepath.Join(r.folder(), node+".retired") }

func (r Registry) markRetired(node string) error {
	return os.WriteFile(r.retiredPath(node), nil, 0o600)
}

func (r Registry) isRetired(node string) bool {
	_, err := os.Stat(r.retiredPath(node))
	return err == nil
}

func (r Registry) unmarkRetired(node string) error {
	if err := os.Remove(r.retiredPath(node)); !errors.Is(err, fs.ErrNotExist) {
		return err
	}
	return nil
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

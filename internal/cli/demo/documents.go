package demo

import (
	"crypto/sha256"
	"errors"
	"fmt"
	"io"
	"math/rand/v2"
	"os"
	"path/filepath"
	"time"

	"golang.org/x/sync/errgroup"

	"sublet/internal/host/workingset"
)

const (
	documentCount = 2000
	documentBytes = 64 << 10
)

// documents is a folder of the scripted owner's files.
type documents string

func (d documents) path(i int) string {
	return filepath.Join(string(d), fmt.Sprintf("document-%04d", i))
}

func (d documents) create() error {
	if err := os.Mkdir(string(d), 0o700); err != nil {
		return err
	}
	// Noise, so that no file system can compress it away.
	noise, content := rand.NewChaCha8([32]byte{}), make([]byte, documentBytes)
	for i := range documentCount {
		_, _ = noise.Read(content)
		if err := os.WriteFile(d.path(i), content, 0o600); err != nil {
			return err
		}
	}
	return nil
}

// reopen reads every file, in no particular order, and returns how long it took.
func (d documents) reopen() (time.Duration, error) {
	order := rand.New(rand.NewPCG(1, 1)).Perm(documentCount)
	content := make([]byte, documentBytes)
	began := time.Now()
	for _, i := range order {
		file, err := os.Open(d.path(i))
		if err != nil {
			return 0, err
		}
		_, err = io.ReadFull(file, content)
		if err = errors.Join(err, file.Close()); err != nil {
			return 0, err
		}
	}
	return time.Since(began), nil
}

func (d documents) evict() error {
	// Files that were just written must reach the disk first, and a journal
	// commits many of them at once.
	var workers errgroup.Group
	workers.SetLimit(64)
	for i := range documentCount {
		workers.Go(func() error { return workingset.Evict(d.path(i)) })
	}
	return workers.Wait()
}

// inMemory returns the share of the files that is cached.
func (d documents) inMemory() (float64, error) {
	var cached int64
	for i := range documentCount {
		resident, _, err := workingset.Resident(d.path(i))
		if err != nil {
			return 0, err
		}
		cached += resident
	}
	return float64(cached) / (documentCount * documentBytes), nil
}

// Guest is the demonstration's guest. It pushes the owner's files in the folder
// out of memory, as a job that fills the memory would, and then keeps a core
// busy until it is ended.
func Guest(folder string) error {
	if err := documents(folder).evict(); err != nil {
		return err
	}
	var digest [sha256.Size]byte
	for {
		digest = sha256.Sum256(digest[:])
	}
}

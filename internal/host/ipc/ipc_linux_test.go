package ipc

import (
	"errors"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"sublet/internal/host/account"
)

func TestAListenerAtAPathOfAnyLengthKnowsItsCaller(t *testing.T) {
	for _, folder := range []string{"a", strings.Repeat("a", 200)} {
		path := filepath.Join(t.TempDir(), folder, "test.sock")
		if err := os.Mkdir(filepath.Dir(path), 0o700); err != nil {
			t.Fatal(err)
		}
		listener, err := Listen(path, 0o600)
		if err != nil {
			t.Fatal(err)
		}
		caller, err := Dial(path, time.Second)
		if err != nil {
			t.Fatal(err)
		}
		conn, err := listener.Accept()
		if err != nil {
			t.Fatal(err)
		}
		if peer, err := conn.Peer(); err != nil || peer != account.Current() {
			t.Errorf("the caller is %q, %v", peer, err)
		}
		if info, err := os.Stat(path); err != nil || info.Mode().Perm() != 0o600 {
			t.Errorf("the socket is %v, %v", info, err)
		}
		_, _ = caller.Close(), conn.Close()
		listener.Close()
		if _, err := Dial(path, time.Second); !errors.Is(err, ErrNoListener) {
			t.Errorf("after Close: %v", err)
		}
	}
}

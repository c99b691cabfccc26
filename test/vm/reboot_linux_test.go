//go:build vm

package vm_test

import (
	"os"
	"testing"

	"sublet/internal/host/proc"
	"sublet/test/testenv"
)

func TestVMRebootKeepsTheDisks(t *testing.T) {
	files := []string{"/home/owner/boot", "/var/tmp/boot"}
	testenv.Reboot(t, func() {
		for _, file := range files {
			if err := os.WriteFile(file, []byte(proc.BootID()), 0o600); err != nil {
				t.Fatal(err)
			}
		}
	})
	for _, file := range files {
		if first, err := os.ReadFile(file); err != nil || len(first) == 0 || string(first) == proc.BootID() {
			t.Errorf("%s holds %q (error: %v), want the id of an earlier boot", file, first, err)
		}
	}
}

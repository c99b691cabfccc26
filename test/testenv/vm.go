package testenv

import (
	"os"
	"testing"
)

// InVM skips the test unless it runs in the guest that test/vm/run boots. Every
// test with the vm tag calls it first, because such tests change swap, cgroups
// and sysctls.
func InVM(tb testing.TB) {
	tb.Helper()
	if os.Getenv("SUBLET_VM") != "1" {
		tb.Skip("this test changes the machine it runs on; run it with test/vm/run")
	}
}

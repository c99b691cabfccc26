//go:build linux

package e2e

import (
	"fmt"
	"os"
	"testing"

	"sublet/internal/host/workingset"
	"sublet/test/desk"
	"sublet/test/testenv"
)

func TestManyFilesComeBackWithFewDescriptors(t *testing.T) {
	t.Parallel()
	d := desk.New(t)
	path := func(i int) string { return fmt.Sprint(d.Keep, "/", i) }
	const files = 3000
	for i := range files {
		d.Must(os.WriteFile(path(i), []byte("x"), 0o644))
	}
	d.Must(d.Command("sh", "-c", "sync keep/*").Run())
	d.Sublet("snapshot", "--keep", d.Keep, "-o", "snapshot")
	for i := range files {
		// The kernel passes over a page that another core is handling just then.
		testenv.Eventually(t, "a file to leave memory", func() bool {
			d.Must(workingset.Evict(path(i)))
			resident, _, err := workingset.Resident(path(i))
			d.Must(err)
			return resident == 0
		})
	}
	output, err := d.Command("sh", "-c", `ulimit -n 64 && exec "$0" restore snapshot --json`, desk.Binary).CombinedOutput()
	d.Must(err)
	size := files * os.Getpagesize()
	d.Expect(string(output), fmt.Sprint(`"restored_bytes": `, size), fmt.Sprint(`"read_bytes": `, size), `"skipped": []`)
}

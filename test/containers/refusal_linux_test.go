// Package containers tests, through the built program, that a job's containers are part
// of it. Real podman and Docker run only in the qemu guest.
package containers

import (
	"os"
	"testing"

	"sublet/test/desk"
)

func TestMain(m *testing.M) { desk.Main(m) }

func TestAJobWhoseContainerCouldNotBeFrozenNeverStarts(t *testing.T) {
	d := desk.New(t)
	// The script would find no program on this PATH, even if it did start.
	script := "#!/bin/sh\n: >started\nPATH=/nonexistent\nsudo docker run --rm image\n"
	d.Must(os.WriteFile(d.Dir+"/job", []byte(script), 0o755))
	d.Env = append(d.Env, "DOCKER_HOST=unix://"+d.Dir+"/docker.sock")
	run := d.Start(desk.Run([]string{"./job"})...)
	if status := run.ExitStatus(); status != 126 {
		t.Errorf("the status is %d, want 126", status)
	}
	d.Expect(run.Printed(), "`docker run` could not be frozen", "leave out sudo")
	if _, err := os.Stat(d.Dir + "/started"); err == nil {
		t.Error("the job was started")
	}
}

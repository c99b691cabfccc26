package boinc

import (
	"errors"
	"os"
	"runtime"
	"testing"

	"sublet/internal/host/proc"
)

func TestASlotIsKnownOnAnyFileSystem(t *testing.T) {
	process := proc.Dir(t.TempDir())
	parseMounts := func(text string) []proc.Mount {
		if err := os.WriteFile(process.Path("mountinfo"), []byte(text), 0o600); err != nil {
			t.Fatal(err)
		}
		return process.Mounts()
	}
	// The data folder is in a btrfs subvolume, which hides an earlier mount.
	slots := sourceOf("/var/lib/my boinc/slots", parseMounts(`20 1 8:1 / / rw - ext4 /dev/sda1 rw
21 20 8:2 / /var rw - ext4 /dev/sda2 rw
22 21 0:31 /@var /var rw shared:2 - btrfs /dev/sdb rw
23 22 8:3 / /var/lib/my rw - ext4 /dev/sda3 rw
`))
	for mounted, want := range map[string]string{
		`0:31 /@var/lib/my\040boinc/slots/12`:         "12",
		`0:31 /@var/lib/my\040boinc/slots/3//deleted`: "3",
		`0:31 /@var/lib/my\040boinc/slots`:            "",
		`0:31 /@var/lib/my\040boinc/slots/notes`:      "",
		`8:1 /@var/lib/my\040boinc/slots/12`:          "",
		`8:2 /lib/my\040boinc/slots/12`:               "",
	} {
		if got, _ := mountedSlot(parseMounts("90 80 "+mounted+" /app rw - any any rw\n"), slots); got != want {
			t.Errorf("%s is the slot %q", mounted, got)
		}
	}
}

func TestSlotsMayBeALinkOnlyToItsOwnersFolder(t *testing.T) {
	if runtime.GOOS != "linux" {
		t.Skip("this test needs Linux")
	}
	own, foreign := t.TempDir(), t.TempDir()
	err := errors.Join(os.Symlink(t.TempDir(), own+"/slots"), os.Symlink("/usr", foreign+"/slots"))
	if os.Geteuid() == 0 {
		err = errors.Join(err, os.Lchown(foreign+"/slots", 1000, 1000))
	}
	if err != nil {
		t.Fatal(err)
	}
	for dataDir, want := range map[string]bool{own: true, foreign: false, t.TempDir(): false} {
		if folder, ok := slotsFolder(dataDir); ok != want {
			t.Errorf("%s/slots is %q, %t", dataDir, folder, ok)
		}
	}
}

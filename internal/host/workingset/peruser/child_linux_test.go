package peruser

import (
	"os"
	"slices"
	"strings"
	"testing"
)

func TestCredentialsAreThoseOfTheProcess(t *testing.T) {
	want, _ := os.Getgroups()
	got, ok := readCredentials(os.Getpid(), os.Getuid())
	if !ok || got.gids[0] != os.Getgid() || !slices.Equal(got.groups, want) {
		t.Errorf("got %+v, %v; want the groups %v", got, ok, want)
	}
	if _, ok := readCredentials(os.Getpid(), os.Getuid()+1); ok {
		t.Error("the process was taken for another user's")
	}
}

// FuzzCredentials checks that a process's name, which its user chooses, adds no id.
func FuzzCredentials(f *testing.F) {
	f.Add("x\nGroups:\t0")
	f.Add("Uid: 0")
	f.Fuzz(func(t *testing.T, name string) {
		got := parseCredentials("Name:\t" + strings.ReplaceAll(name, "\n", `\n`) + "\nUid:\t7\t7\t7\t7\nGid:\t8\t8\t8\t8\nGroups:\t9 10 \n")
		if all := slices.Concat(got.uids, got.gids, got.groups); !slices.Equal(all, []int{7, 7, 7, 7, 8, 8, 8, 8, 9, 10}) {
			t.Errorf("got %+v", got)
		}
	})
}

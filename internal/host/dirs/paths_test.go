package dirs

import (
	"os"
	"path/filepath"
	"testing"
)

func TestThePackagedHubsFolderDisplacesNoOtherHub(t *testing.T) {
	own, service := t.TempDir(), filepath.Join(t.TempDir(), "hub")
	for _, step := range []struct {
		name, want string
		change     func() error
	}{
		{"with no package", own, func() error { return nil }},
		{"with the package", service, func() error { return os.Mkdir(service, 0o700) }},
		{"with a hub run by hand", own, func() error { return os.WriteFile(filepath.Join(own, "db"), nil, 0o600) }},
		{"with both hubs", service, func() error { return os.WriteFile(filepath.Join(service, "db"), nil, 0o600) }},
	} {
		if err := step.change(); err != nil {
			t.Fatal(err)
		}
		if got := chooseHubDir(service, own, "db"); got != step.want {
			t.Errorf("%s, the folder is %s, want %s", step.name, got, step.want)
		}
	}
}

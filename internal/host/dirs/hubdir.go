package dirs

import (
	"os"
	"path/filepath"
)

// HubServiceDir is the folder of the packaged hub, which has an account of its own.
const HubServiceDir = "/var/lib/sublet-hub"

// DefaultHubDir returns where a hub's database, of that file name, is kept when no
// folder is named. That is the packaged hub's folder for whoever may read it: root
// and the hub's account. But a hub that root ran by hand keeps its place, until
// there is a packaged one.
func DefaultHubDir(database string) string {
	return chooseHubDir(HubServiceDir, StateHome(), database)
}

func chooseHubDir(service, own, database string) string {
	holdsHub := func(dir string) bool {
		_, err := os.Stat(filepath.Join(dir, database))
		return err == nil
	}
	if _, err := os.ReadDir(service); err != nil || holdsHub(own) && !holdsHub(service) {
		return own
	}
	return service
}

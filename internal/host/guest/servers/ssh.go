package servers

import (
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
)

// sshWrapper keeps ssh from becoming the master of the user's shared connections. It can
// still use one that is open, which may be its only way to log in. A command that sees
// to sharing itself is left alone.
const sshWrapper = `#!/bin/sh
ssh='%s'
for word do
	case $word in
	-S* | *[Cc]ontrol[Pp]ath* | *[Cc]ontrol[Mm]aster*) exec "$ssh" "$@" ;;
	esac
done
exec "$ssh" -o ControlMaster=no "$@"
`

// sharing matches the line of ssh_config(5) that makes a connection a master.
var sharing = regexp.MustCompile(`(?im)^\s*ControlMaster[\s=]+"?(auto|yes|ask|true)`)

// wrapSSH puts the wrapper first on the path, since ssh takes no option from the
// environment. It does nothing for a user who shares no connections.
func (e *environment) wrapSSH(dir string) {
	if !sharesConnections(e.get("HOME")) {
		return
	}
	for _, folder := range filepath.SplitList(e.get("PATH")) {
		ssh, err := exec.LookPath(filepath.Join(folder, "ssh"))
		if err != nil || !filepath.IsAbs(folder) {
			continue
		}
		script := fmt.Appendf(nil, sshWrapper, strings.ReplaceAll(ssh, "'", `'\''`))
		if os.WriteFile(filepath.Join(dir, "ssh"), script, 0o700) == nil {
			e.set("PATH", dir+string(filepath.ListSeparator)+e.get("PATH"))
		}
		return
	}
}

// sharesConnections reads ssh's settings, and the files that they usually include.
func sharesConnections(home string) bool {
	var files []string
	for _, pattern := range []string{home + "/.ssh/*conf*", home + "/.ssh/*.d/*", "/etc/ssh/ssh_config", "/etc/ssh/ssh_config.d/*"} {
		matches, _ := filepath.Glob(pattern)
		files = append(files, matches...)
	}
	return slices.ContainsFunc(files, func(file string) bool {
		text, _ := os.ReadFile(file)
		return sharing.Match(text)
	})
}

//go:build release

package install

import (
	"debug/elf"
	"encoding/json"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"slices"
	"strings"
	"testing"

	"sublet/internal/model/lease"
	"sublet/test/desk"
	"sublet/test/testenv"
)

// shell runs a script in a folder, with the checkout as $CHECKOUT.
func shell(t *testing.T, dir, script string) string {
	t.Helper()
	checkout, _ := filepath.Abs("../..")
	cmd := exec.Command("bash", "-euo", "pipefail", "-c", script)
	cmd.Dir, cmd.Env = dir, append(os.Environ(), "CHECKOUT="+checkout, "ARCH="+runtime.GOARCH)
	output, err := cmd.CombinedOutput()
	if err != nil {
		t.Fatalf("%s: %v\n%s", script, err, output)
	}
	return string(output)
}

// runMainJob has a program lend, freeze, lend again and pass on its guest's status.
func runMainJob(t *testing.T, program, commit string) {
	d := desk.New(t)
	var version struct{ Commit string }
	output, err := d.Command(program, "version", "--json").Output()
	if d.Must(err, json.Unmarshal(output, &version)); version.Commit != strings.TrimSpace(commit) {
		t.Errorf("it was built from %s, and says %s", commit, output)
	}

	run := d.Launch(d.Command(program, "run", "--", "sh", "-c", `echo $$ > pids; until [ -e done ]; do sleep 0.05; done; exit 7`))
	testenv.Eventually(t, "the guest", func() bool { return len(d.GuestPIDs()) == 1 })
	d.Press()
	d.Await(lease.Present)
	testenv.Eventually(t, "the freeze", func() bool { return desk.Frozen(d.GuestPIDs()[0]) })
	d.Must(os.WriteFile(d.Dir+"/done", nil, 0o644), d.Command(program, "away").Run())
	if status := run.ExitStatus(); status != 7 {
		t.Errorf("it exited with %d, and its guest with 7", status)
	}
}

func TestAFreshCloneBuildsAndRunsTheMainJob(t *testing.T) {
	testenv.Need(t, "git")
	dir := t.TempDir()
	commit := shell(t, dir, `git clone --quiet "$CHECKOUT" clone 2>/dev/null; git -C clone rev-parse HEAD`)
	for stamp, commit := range map[string]string{"false": "", "auto": commit} {
		shell(t, dir, "go -C clone build -buildvcs="+stamp+" -o ../sublet ./cmd/sublet")
		runMainJob(t, dir+"/sublet", commit)
	}
}

func TestThePackages(t *testing.T) {
	testenv.Need(t, "git", "dpkg-deb", "rpm", "zsh", "fish")
	dir := t.TempDir()
	shell(t, dir, `"$CHECKOUT/packaging/build" -o . linux/$ARCH; sha256sum --check SHA256SUMS; dpkg-deb --extract *.deb deb`)

	t.Run("hold a static binary that runs the main job", func(t *testing.T) {
		program, err := elf.Open(dir + "/deb/usr/bin/sublet")
		if err != nil || slices.ContainsFunc(program.Progs, func(p *elf.Prog) bool { return p.Type == elf.PT_INTERP }) {
			t.Fatalf("it is not a static program: %v", err)
		}
		runMainJob(t, dir+"/deb/usr/bin/sublet", shell(t, dir, `git -C "$CHECKOUT" rev-parse HEAD`))
	})
	t.Run("hold the same files, and keep the settings", func(t *testing.T) {
		shell(t, dir, `cmp deb/usr/bin/sublet sublet_*_linux_$ARCH
			alike() { grep -vE 'zsh|copyright|LICENSE' | sort; }
			diff <(find deb -type f | cut -c 4- | alike) <(rpm -qp --qf '[%{FILEMODES:perms} %{FILENAMES}\n]' *.rpm | sed -n 's/^-[^ ]* //p' | alike)
			dpkg-deb --info *.deb conffiles | grep -x /etc/sublet/config.toml
			rpm -qp --qf '[%{FILEFLAGS:fflags} %{FILENAMES}\n]' *.rpm | grep -x 'cn /etc/sublet/config.toml'
			test -z "$(find deb -type f \( -perm /022 -o ! -perm -444 \))"`)
	})
	t.Run("complete a command in each shell", func(t *testing.T) {
		for name, script := range map[string]string{
			"bash": `_get_comp_words_by_ref() { cur=ret words=(sublet ret) cword=1; }; . deb/usr/share/bash-completion/completions/sublet
				compopt() { :; }; set +eu; __start_sublet; echo "${COMPREPLY[@]}"`,
			"fish": `fish --no-config -c 'source deb/usr/share/fish/vendor_completions.d/sublet.fish; complete -C "sublet ret"'`,
			"zsh": `zsh -fc 'compdef() {}; _describe() { print -r -- $completions }; . deb/usr/share/zsh/vendor-completions/_sublet
				words=(sublet ret) CURRENT=2; _sublet; true'`,
		} {
			if got := shell(t, dir, `export HOME=$PWD PATH=$PWD/deb/usr/bin:$PATH; `+script); !strings.HasPrefix(got, "retire") {
				t.Errorf("%s completes \"sublet ret\" as %q", name, got)
			}
		}
	})
}

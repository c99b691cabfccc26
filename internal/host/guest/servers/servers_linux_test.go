package servers

import (
	"os"
	"os/exec"
	"slices"
	"strings"
	"testing"

	"sublet/test/testenv"
)

func folder(t *testing.T) Folder {
	f, err := NewFolder(os.Geteuid())
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(f.Remove)
	return f
}

func TestTheRestOfTheEnvironmentIsKept(t *testing.T) {
	env := environment(folder(t).Env([]string{"HOME=" + t.TempDir(), "TMUX=/s,1,0", "TMUXED=1", "GRADLE_OPTS=-Xmx1g"}))
	if env.get("TMUX") != "" || env.get("TMUXED") != "1" || !strings.HasPrefix(env.get("GRADLE_OPTS"), "-Xmx1g -D") {
		t.Errorf("the environment is %q", env)
	}
}

// ssh -G prints the settings that would apply, and connects to nothing.
func TestSSHBecomesAMasterOnlyIfTheJobSaysSo(t *testing.T) {
	testenv.Need(t, "ssh")
	home := t.TempDir()
	if err := os.Mkdir(home+"/.ssh", 0o700); err != nil {
		t.Fatal(err)
	}
	if err := os.WriteFile(home+"/.ssh/config", []byte("Host *\r\n  ControlMaster auto\r\n  ControlPath /shared\r\n"), 0o600); err != nil {
		t.Fatal(err)
	}
	env := folder(t).Env([]string{"HOME=" + home, "PATH=" + os.Getenv("PATH")})
	for options, want := range map[string][]string{
		"":           {"controlmaster false", "controlpath /shared"},
		"-M -S /own": {"controlmaster true", "controlpath /own"},
		"-o ControlMaster=auto -o ControlPath=/own": {"controlmaster auto", "controlpath /own"},
	} {
		cmd := exec.Command("sh", "-c", `ssh -G -F "$HOME/.ssh/config" `+options+" localhost")
		cmd.Env = env
		text, err := cmd.Output()
		for _, line := range want {
			if !slices.Contains(strings.Split(string(text), "\n"), line) {
				t.Errorf("with %q, ssh lacks %q: %v", options, line, err)
			}
		}
	}
}

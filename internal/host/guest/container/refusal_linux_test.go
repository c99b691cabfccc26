package container

import (
	"crypto/sha256"
	"fmt"
	"os"
	"path/filepath"
	"reflect"
	"strings"
	"syscall"
	"testing"
)

func write(t *testing.T, path, text string) {
	t.Helper()
	if err := os.MkdirAll(filepath.Dir(path), 0o755); err != nil {
		t.Fatal(err)
	}
	if err := os.WriteFile(path, []byte(text), 0o755); err != nil {
		t.Fatal(err)
	}
}

// homeWithContexts returns a home folder in which Docker has the contexts near and far.
func homeWithContexts(t *testing.T) string {
	home := t.TempDir()
	for name, host := range map[string]string{"near": "unix://" + home + "/near.sock", "far": "ssh://far.example"} {
		path := fmt.Sprintf("%s/.docker/contexts/meta/%x/meta.json", home, sha256.Sum256([]byte(name)))
		write(t, path, fmt.Sprintf(`{"Name":%q,"Endpoints":{"docker":{"Host":%q,"SkipTLSVerify":false}}}`, name, host))
	}
	return home
}

func TestOnlyAContainerOutOfReachIsRefused(t *testing.T) {
	home := homeWithContexts(t)
	write(t, home+"/crlf.sh", "#!/usr/bin/env bash\r\n# It's a script.\r\nsudo \\\r\n  docker run img\r\n")
	write(t, home+"/outer.sh", "#!/bin/sh\ncd . && ./crlf.sh\n")
	write(t, home+"/self.sh", "#!/bin/sh\n./self.sh; ./self.sh; ./self.sh\n")
	write(t, home+"/tool.py", "#!/usr/bin/python3\nsudo docker run\n")
	if err := syscall.Mkfifo(home+"/pipe", 0o600); err != nil {
		t.Fatal(err)
	}
	for script, want := range map[string]string{
		"docker run --rm -H x img":                                "",
		"podman run -d img; docker compose -f a.yml up":           "",
		"sudo docker ps; sudo docker pull run":                    "",
		"echo sudo docker run img # sudo docker run":              "",
		`echo "try; sudo docker run img"`:                         "",
		"if grep 'sudo docker run' log; then :; fi":               "",
		"docker -H ssh://far.example run img":                     "",
		"docker --context far run img":                            "",
		`docker -H "$DOCKER_HOST" run img`:                        "",
		"DOCKER_HOST=unix:///a docker ps; docker run img":         "",
		"podman --remote=false run img":                           "",
		"./self.sh; ./tool.py; ./pipe; sh pipe; ./missing":        "",
		"sudo docker run img":                                     "leave out sudo",
		"for i in 1 2; do /usr/bin/sudo -n podman run img; done":  "submit the job as root",
		"id=$(timeout 5 sudo -u root docker container run -d im)": "`docker run`",
		"sudo bash -euo pipefail -c 'docker compose -f a.yml up'": "`docker up`",
		"./outer.sh":                                        "leave out sudo",
		"bash -e crlf.sh":                                   "leave out sudo",
		"docker -H unix:///a.sock run img":                  `names the daemon "unix:///a.sock"`,
		"docker -D --host=tcp://:2375 run im":               "set DOCKER_HOST",
		"docker --context near start x":                     "near.sock",
		"export DOCKER_HOST=127.0.0.1:2375\ndocker run img": "set DOCKER_HOST",
		"podman --remote run img":                           "without --remote",
		"podman --url unix:///a.sock run img":               "set CONTAINER_HOST",
	} {
		job := Job{Command: []string{"sh", "-c", script}, Dir: home, Env: []string{"HOME=" + home}, User: &syscall.Credential{Uid: 1000}}
		if err := job.check(); (err == nil) != (want == "") || err != nil && !strings.Contains(err.Error(), want) {
			t.Errorf("%s: got %v, want %q", script, err, want)
		}
	}
}

func TestAnInheritedLocalPortIsRefusedOnlyToAJobThatUsesIt(t *testing.T) {
	job := Job{Command: []string{"make"}, Env: []string{"DOCKER_HOST=tcp://localhost:2375"}}
	if err := job.check(); err != nil {
		t.Error(err)
	}
	job.Command = []string{"docker", "run", "img"}
	if _, err := Open(t.TempDir()).Begin(job); err == nil || !strings.Contains(err.Error(), "unix socket") {
		t.Errorf("got %v, want a refusal with its remedy", err)
	}
}

func TestTheDaemonIsTheOneThatDockerWouldCall(t *testing.T) {
	home := homeWithContexts(t)
	write(t, home+"/.docker/config.json", `{"currentContext": "near"}`)
	for variables, want := range map[string]map[string]daemon{
		"":                   {dockerHost: {Socket: home + "/near.sock"}},
		"DOCKER_CONTEXT=far": {},
		"DOCKER_CONTEXT=far DOCKER_HOST=unix://a.sock":        {dockerHost: {Socket: home + "/a.sock"}},
		"DOCKER_CONTEXT=gone CONTAINER_HOST=unix:///pod.sock": {podmanHost: {Socket: "/pod.sock"}},
	} {
		job := Job{Dir: home, Env: append(strings.Fields(variables), "HOME="+home)}
		if got := job.daemons(); !reflect.DeepEqual(got, want) {
			t.Errorf("with %q: got %v, want %v", variables, got, want)
		}
	}
}

func FuzzScript(f *testing.F) {
	f.Add("if sudo -n docker -H 'a b' run \"x\\\"\" `id`; then A=1 podman --remote up; fi # c")
	f.Fuzz(func(t *testing.T, script string) {
		for _, words := range split(script) {
			if len(words) == 0 {
				t.Fatal("a command has no words")
			}
		}
		// Without a slash, no file outside the empty folder is read.
		script = strings.ReplaceAll(script, "/", "")
		err := Job{Command: []string{"sh", "-c", script}, Dir: t.TempDir()}.check()
		plain := strings.NewReplacer(`"`, "", "'", "", "\\", "", "\r", "", "\n", "").Replace(script)
		if err != nil && !strings.Contains(plain, "docker") && !strings.Contains(plain, "podman") {
			t.Errorf("a script with no client is refused: %v", err)
		}
	})
}

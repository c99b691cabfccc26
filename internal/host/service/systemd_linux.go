package service

import (
	"context"
	"crypto/sha256"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"os/user"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"time"

	"sublet/internal/host/clock"
	"sublet/internal/host/dirs"
	"sublet/internal/host/self"
)

const (
	packagedUnit = "sublet.service"
	// callTimeout bounds one call of systemctl or loginctl, and the start of the user's systemd.
	callTimeout = 30 * time.Second
)

// startService enables and starts a unit for the agent. Its error is a clause that says
// why there can be none, and then no unit is left.
func (a Agent) startService(ctx context.Context) (note string, err error) {
	program, err := installedProgram()
	if err != nil {
		return "", err
	}
	if err := a.checkLasting(program); err != nil {
		return "", err
	}
	lingers := linger(ctx)
	manager, err := findManager(ctx, lingers)
	if err != nil {
		return "", err
	}
	own := a.newUnit(program, manager)
	name := own.name
	if a.suitsPackagedUnit(ctx, program, manager) {
		name = packagedUnit
		own.remove(ctx)
	} else if err := own.write(); err != nil {
		return "", fmt.Errorf("its unit cannot be written (%w)", err)
	}
	if err := a.enable(ctx, name); err != nil {
		own.remove(context.WithoutCancel(ctx))
		return "", fmt.Errorf("%s did not start (%w)", name, err)
	}
	if !lingers {
		return fmt.Sprintf("Started your agent as the user service %s. It runs only while you are logged in, until an administrator types `loginctl enable-linger %d`.", name, os.Getuid()), nil
	}
	return fmt.Sprintf("Started your agent as the user service %s, with lingering, so it outlives a log-out and a reboot; `systemctl --user disable --now %[1]s` stops it.", name), nil
}

// enable leaves a unit that fails as enabled as it was.
func (a Agent) enable(ctx context.Context, name string) error {
	if err := writeVariables(filepath.Join(runtimeDir(), desktopFile), inherited("DISPLAY", "WAYLAND_DISPLAY", "XAUTHORITY")); err != nil {
		return err
	}
	_, _ = systemctl(ctx, "daemon-reload")
	_, _ = systemctl(ctx, "reset-failed", name)
	_, err := systemctl(ctx, "start", name)
	if err == nil {
		err = a.await(ctx, func() bool {
			_, err := systemctl(ctx, "is-active", name)
			return err == nil
		})
	}
	if err == nil {
		_, err = systemctl(ctx, "enable", name)
	}
	if err != nil {
		_, _ = systemctl(context.WithoutCancel(ctx), "stop", name)
	}
	return err
}

// installedProgram prefers the name on PATH, which may be a link that an upgrade moves.
func installedProgram() (string, error) {
	program, err := self.Path()
	if named, lookErr := exec.LookPath("sublet"); lookErr == nil && sameFile(named, program) {
		return named, nil
	}
	return program, err
}

// checkLasting refuses a service where there can be none, or where it would outlast its use.
func (a Agent) checkLasting(program string) error {
	if _, err := os.Stat("/run/systemd/system"); err != nil {
		return errors.New("systemd does not run here")
	}
	for _, path := range []string{a.Dir, program} {
		for _, temporary := range []string{os.TempDir(), "/tmp", "/run", "/dev/shm"} {
			if strings.HasPrefix(path+"/", filepath.Clean(temporary)+"/") {
				return fmt.Errorf("%s is temporary", path)
			}
		}
	}
	if strings.ContainsAny(a.Dir+program+a.workingDir(), "\n\r\\") {
		return errors.New("a unit cannot name its folder")
	}
	if account, err := user.Current(); err == nil && !sameFile(account.HomeDir, os.Getenv("HOME")) {
		return errors.New("HOME is not your account's")
	}
	return nil
}

// linger has the user's systemd run from boot to shutdown, and reports whether it will.
func linger(ctx context.Context) bool {
	uid := strconv.Itoa(os.Getuid())
	if answer, _ := call(ctx, "loginctl", "show-user", "--property=Linger", uid); answer == "Linger=yes" {
		return true
	}
	_, err := call(ctx, "loginctl", "--no-ask-password", "enable-linger", uid)
	return err == nil
}

// environment is the variables that the user's systemd gives to its services.
type environment map[string]string

// findManager waits for the user's systemd if lingering may be starting it.
func findManager(ctx context.Context, lingers bool) (environment, error) {
	text, err := systemctl(ctx, "show-environment")
	for began := time.Now(); err != nil; text, err = systemctl(ctx, "show-environment") {
		if !lingers || time.Since(began) > callTimeout || clock.Sleep(ctx, 200*time.Millisecond) != nil {
			return nil, errors.New("systemd runs no services for you here")
		}
	}
	manager := environment{}
	for line := range strings.SplitSeq(text, "\n") {
		name, value, _ := strings.Cut(line, "=")
		// A value with unusual characters is quoted as $'...'.
		if quoted, found := strings.CutPrefix(value, "$'"); found {
			value = strings.TrimSuffix(quoted, "'")
		}
		manager[name] = value
	}
	return manager, nil
}

// suitsPackagedUnit reports whether sublet.service would be the very agent that is wanted.
// In a home that machines share, to enable it would start it on them all.
func (a Agent) suitsPackagedUnit(ctx context.Context, program string, manager environment) bool {
	differs := func(name string) bool { return manager[name] != os.Getenv(name) }
	if !a.isPlain() || a.Dir != dirs.DefaultStateDir() || len(dirs.StateDirs(dirs.StateHome())) > 1 ||
		slices.ContainsFunc([]string{"XDG_CONFIG_HOME", "XDG_STATE_HOME"}, differs) {
		return false
	}
	start, _ := systemctl(ctx, "show", "--property=ExecStart", packagedUnit)
	_, path, _ := strings.Cut(start, "path=")
	path, _, _ = strings.Cut(path, " ;")
	return sameFile(path, program)
}

// unitName is the same for one folder on one machine.
func unitName(machine, dir string) string {
	sum := sha256.Sum256([]byte(machine + dir))
	return fmt.Sprintf("sublet-agent-%x.service", sum[:4])
}

// runtimeDir does not go by XDG_RUNTIME_DIR, which after su is missing or another user's.
func runtimeDir() string { return fmt.Sprintf("/run/user/%d", os.Getuid()) }

func systemctl(ctx context.Context, args ...string) (string, error) {
	return call(ctx, "systemctl", append([]string{"--user"}, args...)...)
}

// call returns what a program printed. Its error is the program's first line of complaint.
func call(ctx context.Context, program string, args ...string) (string, error) {
	ctx, cancel := context.WithTimeout(ctx, callTimeout)
	defer cancel()
	cmd := exec.CommandContext(ctx, program, args...)
	cmd.Env = append(os.Environ(), "XDG_RUNTIME_DIR="+runtimeDir())
	output, err := cmd.Output()
	if exit, ok := errors.AsType[*exec.ExitError](err); ok && len(exit.Stderr) > 0 {
		complaint, _, _ := strings.Cut(string(exit.Stderr), "\n")
		err = errors.New(complaint)
	}
	return strings.TrimSpace(string(output)), err
}

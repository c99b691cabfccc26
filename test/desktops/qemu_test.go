//go:build desktops && linux

package desktops

import (
	"cmp"
	"encoding/json"
	"errors"
	"flag"
	"fmt"
	"math/rand/v2"
	"net"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"sublet/test/testenv"
)

var keptIn = flag.String("guests", "", "leave the guests running in this `folder`, and reuse those that are there")

// guest is a machine under qemu, with a USB keyboard and a USB tablet. Commands
// reach it through qemu's guest agent, which is no login and has no terminal.
type guest struct {
	*testing.T
	dir string
}

// boot starts a guest, which shows no desktop yet.
func boot(t *testing.T, image string) guest {
	g := guest{t, filepath.Join(*keptIn, filepath.Base(t.Name()))}
	if *keptIn == "" {
		g.dir = testenv.DiskDir(t)
	} else if g.monitor("query-status", nil, nil) == nil {
		return g
	}
	g.must(os.MkdirAll(g.dir, 0o700))
	g.onHost("sh", "-ec", "truncate -s 4G swap.img; chmod 600 swap.img; /sbin/mkswap -q swap.img; truncate -s 128M package.img")

	// See test/vm/run for why /dev/kvm alone proves nothing, and why a second
	// emulated processor could not have a thread of its own.
	args := []string{"-accel", "tcg"}
	if exec.Command("grep", "-qwE", "vmx|svm", "/proc/cpuinfo").Run() == nil {
		args = append([]string{"-accel", "kvm"}, args...)
	}
	// GNOME would not suspend a machine that it knows to be virtual.
	kernel := "root=/dev/vda rootfstype=ext4 rw console=ttyS0 quiet noresume no_timer_check mitigations=off cryptomgr.notests gnome.is_vm=0"
	args = append(args, "-kernel", image+"/vmlinuz", "-initrd", image+"/initrd", "-append", kernel,
		"-drive", "if=virtio,format=raw,cache=unsafe,snapshot=on,file="+image+"/root.img")
	qemu := exec.Command("qemu-system-x86_64", append(args, strings.Fields(`
		-nodefaults -no-user-config -display none -nic none -cpu Nehalem -smp 1 -m 3072 -global PIIX4_PM.disable_s3=0
		-drive if=virtio,format=raw,cache=unsafe,file=swap.img
		-drive if=virtio,format=raw,readonly=on,file.locking=off,file.filename=package.img
		-device VGA,xres=800,yres=600 -device qemu-xhci -device usb-kbd -device usb-tablet -device virtio-rng-pci
		-serial file:console.log -qmp unix:monitor,server=on,wait=off -device virtio-serial-pci
		-chardev socket,id=agent,path=agent,server=on,wait=off -device virtserialport,chardev=agent,name=org.qemu.guest_agent.0`)...)...)
	qemu.Dir, qemu.Env = g.dir, append(os.Environ(), "TMPDIR="+g.dir)
	g.must(qemu.Start())
	if *keptIn == "" {
		t.Cleanup(func() {
			_ = qemu.Process.Kill()
			_ = qemu.Wait()
		})
	}
	g.await("the guest to boot", g.answers)
	return g
}

func (g guest) must(err error) {
	g.Helper()
	if err != nil {
		g.Fatal(err)
	}
}

func (g guest) onHost(program string, args ...string) {
	g.Helper()
	cmd := exec.Command(program, args...)
	cmd.Dir = g.dir
	if output, err := cmd.CombinedOutput(); err != nil {
		g.Fatalf("%v: %v\n%s", cmd.Args, err, output)
	}
}

// await is slower and more patient than testenv.Eventually, to suit emulation.
func (g guest) await(what string, done func() bool) {
	g.Helper()
	for deadline := time.Now().Add(10 * time.Minute); !done(); time.Sleep(4 * time.Second) {
		if time.Now().After(deadline) {
			g.Fatalf("gave up waiting for %s", what)
		}
	}
}

// call makes one call in the protocol that qemu's monitor and its guest agent
// share. It skips events, and late answers to earlier calls.
func (g guest) call(socket, greeting, command string, arguments map[string]any, result any) error {
	conn, err := net.Dial("unix", filepath.Join(g.dir, socket))
	if err != nil {
		return err
	}
	defer conn.Close()
	_ = conn.SetDeadline(time.Now().Add(time.Minute))
	id := rand.Int32()
	request := map[string]any{"execute": command, "id": id}
	if arguments != nil {
		request["arguments"] = arguments
	}
	_, _ = conn.Write([]byte(greeting))
	if err := json.NewEncoder(conn).Encode(request); err != nil {
		return err
	}
	for answers := json.NewDecoder(conn); ; {
		answer := struct {
			ID     int32
			Return json.RawMessage
			Error  *struct{ Desc string }
		}{}
		switch err := answers.Decode(&answer); {
		case err != nil:
			return fmt.Errorf("%s: %w", command, err)
		case answer.ID != id:
		case answer.Error != nil:
			return errors.New(answer.Error.Desc)
		case result == nil:
			return nil
		default:
			return json.Unmarshal(answer.Return, result)
		}
	}
}

func (g guest) monitor(command string, arguments map[string]any, result any) error {
	return g.call("monitor", `{"execute":"qmp_capabilities"}`, command, arguments, result)
}

func (g guest) answers() bool { return g.call("agent", "", "guest-ping", nil, nil) == nil }

func (g guest) isAsleep() bool {
	var state struct{ Status string }
	g.must(g.monitor("query-status", nil, &state))
	return state.Status == "suspended"
}

// try runs a script as root, and returns what it printed and whether it succeeded.
func (g guest) try(script string) (output string, ok bool) {
	g.Helper()
	if g.isAsleep() {
		g.Fatal("the machine has gone to sleep")
	}
	var started struct{ PID int }
	g.must(g.call("agent", "", "guest-exec", map[string]any{
		"path": "/bin/sh", "arg": []string{"-ec", "exec 2>&1\n" + script}, "capture-output": true,
	}, &started))
	var ended struct {
		Exited           bool
		ExitCode, Signal int
		Output           []byte `json:"out-data"`
	}
	for pause := 300 * time.Millisecond; !ended.Exited; pause = min(2*pause, 2*time.Second) {
		time.Sleep(pause)
		g.must(g.call("agent", "", "guest-exec-status", map[string]any{"pid": started.PID}, &ended))
	}
	return strings.TrimSpace(string(ended.Output)), cmp.Or(ended.ExitCode, ended.Signal) == 0
}

func (g guest) succeeds(script string) bool {
	g.Helper()
	_, ok := g.try(script)
	return ok
}

func (g guest) run(script string) string {
	g.Helper()
	output, ok := g.try(script)
	if !ok {
		g.Fatalf("%s failed:\n%s", script, output)
	}
	return output
}

// copyIn puts one of the host's files at a path in the guest.
func (g guest) copyIn(from, to string) {
	info, err := os.Stat(from)
	g.must(err)
	g.onHost("dd", "if="+from, "of=package.img", "bs=1M", "conv=notrunc")
	g.run(fmt.Sprintf("blockdev --flushbufs /dev/vdc; head -c %d /dev/vdc >%s; chmod 755 %[2]s", info.Size(), to))
}

// press types on the guest's keyboard. The keys have qemu's names.
func (g guest) press(keys ...string) {
	for _, key := range keys {
		g.must(g.monitor("send-key", map[string]any{"keys": []any{map[string]any{"type": "qcode", "data": key}}, "hold-time": 30}, nil))
		time.Sleep(300 * time.Millisecond)
	}
}

// nudge moves the pointer by a few pixels, near the middle of the screen.
func (g guest) nudge() {
	for _, x := range []int{16000, 16200} {
		g.must(g.monitor("input-send-event", map[string]any{"events": []any{
			map[string]any{"type": "abs", "data": map[string]any{"axis": "x", "value": x}},
			map[string]any{"type": "abs", "data": map[string]any{"axis": "y", "value": 26000}},
		}}, nil))
		time.Sleep(100 * time.Millisecond)
	}
}

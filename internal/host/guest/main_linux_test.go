package guest

import (
	"bytes"
	"crypto/rand"
	"errors"
	"fmt"
	"net"
	"os"
	"os/exec"
	"os/signal"
	"runtime"
	"strconv"
	"syscall"
	"testing"
	"time"

	"golang.org/x/sys/unix"

	"sublet/internal/host/self"
)

// playFlag, as the first argument, makes the test binary an agent or a guest.
const playFlag = "--play"

func TestMain(m *testing.M) {
	self.Play(Roles()...)
	if len(os.Args) > 2 && os.Args[1] == playFlag {
		if err := play(os.Args[2], os.Args[3:]); err != nil {
			fmt.Fprintln(os.Stderr, err)
			os.Exit(1)
		}
		return
	}
	os.Exit(m.Run())
}

func play(part string, args []string) error {
	switch part {
	case "agent":
		return playAgent(args[0], args[1], args[2:])
	case "supervisor":
		return playSupervisor(args[0], args[1:])
	case "threads":
		for range 4 {
			go spin()
		}
		spin()
	case "hog":
		return playHog(args[0])
	case "signals":
		return playSignals()
	case "timer":
		wait, _ := time.ParseDuration(args[0])
		time.Sleep(wait)
		fmt.Println("done")
		return nil
	case "server":
		listener, err := net.Listen("tcp", "127.0.0.1:0")
		if err == nil {
			_, err = listener.Accept()
		}
		return err
	case "vforks":
		for {
			_ = exec.Command("true").Run()
		}
	}
	return errors.New("no such part: " + part)
}

func spin() {
	runtime.LockOSThread()
	for {
		_ = os.Getppid()
	}
}

// playAgent runs a guest until it is killed. SIGUSR1 makes it reclaim.
func playAgent(stateDir, onReclaim string, command []string) error {
	spec := Spec{StateDir: stateDir, Command: command, Grace: time.Hour, Stdout: os.Stdout}
	if err := spec.OnReclaim.Set(onReclaim); err != nil {
		return err
	}
	reclaims := make(chan os.Signal, 1)
	signal.Notify(reclaims, syscall.SIGUSR1)
	g, err := Open(spec)
	if err != nil {
		return err
	}
	for err = g.Run(AllMemory()); err == nil; {
		select {
		case <-time.After(100 * time.Millisecond):
			g.Beat()
		case <-reclaims:
			err = g.Reclaim()
		case e := <-g.Events():
			fmt.Println(e.Kind, "running:", g.Running())
			err = g.Run(AllMemory())
		}
	}
	return err
}

// playHog fills some megabytes, and checks them when it gets SIGUSR1.
func playHog(megabytes string) error {
	n, _ := strconv.Atoi(megabytes)
	checks := make(chan os.Signal, 1)
	signal.Notify(checks, syscall.SIGUSR1)
	memory, err := unix.Mmap(-1, 0, n<<20, unix.PROT_READ|unix.PROT_WRITE, unix.MAP_PRIVATE|unix.MAP_ANON)
	if err != nil {
		return err
	}
	// zram and zswap accept such a page, and save only a quarter of it.
	page := make([]byte, os.Getpagesize())
	_, _ = rand.Read(page[:len(page)*3/4])
	for at := 0; at < len(memory); at += len(page) {
		copy(memory[at:], page)
	}
	fmt.Println("full")
	<-checks
	for at := 0; at < len(memory); at += len(page) {
		if !bytes.HasPrefix(memory[at:], page) {
			return errors.New("the memory has changed")
		}
	}
	return nil
}

// playSupervisor runs a job for each script, with its place in the list as its id,
// until it is killed.
func playSupervisor(stateDir string, scripts []string) error {
	g, err := New(stateDir)
	for i, script := range scripts {
		if err == nil {
			_, err = g.Add(Spec{ID: strconv.Itoa(i), Command: []string{"sh", "-c", script}, Stdout: os.Stdout})
		}
	}
	if err != nil {
		return err
	}
	for err = g.Run(AllMemory()); err == nil; time.Sleep(100 * time.Millisecond) {
		g.Beat()
	}
	return err
}

// playSignals sends itself one signal after another until it gets SIGUSR2. It would wait
// for ever for one that was lost.
func playSignals() error {
	heard, end := make(chan os.Signal, 1), make(chan os.Signal, 1)
	signal.Notify(heard, syscall.SIGUSR1)
	signal.Notify(end, syscall.SIGUSR2)
	fmt.Println("ready")
	for len(end) == 0 {
		if err := syscall.Kill(os.Getpid(), syscall.SIGUSR1); err != nil {
			return err
		}
		<-heard
	}
	return nil
}

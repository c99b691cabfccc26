package workingset

import (
	"bufio"
	"bytes"
	"fmt"
	"io"
	"os"
	"os/exec"
	"slices"
	"strconv"
	"strings"
	"syscall"
	"testing"

	"golang.org/x/sys/unix"
)

// held is the size of each kind of memory that a program holds.
const held = 8 * mib

// runProgram plays one of the owner's programs. It runs the commands in its
// arguments and then those on its input, and answers each with the major faults
// that it took.
func runProgram(commands []string) {
	var regions [][]byte
	pattern := noise(held)
	for i := range pattern {
		// Half of each page is zeros, so that zram and zswap accept it.
		pattern[i] *= byte(i / 64 % 2)
	}
	hold := func(fd, flags int) {
		region := must(unix.Mmap(fd, 0, held, unix.PROT_READ|unix.PROT_WRITE, flags))
		_ = unix.Madvise(region, unix.MADV_NOHUGEPAGE)
		copy(region, pattern)
		regions = append(regions, region)
	}
	run := func(command string) {
		switch verb, arg, _ := strings.Cut(command, " "); verb {
		case "private":
			hold(-1, unix.MAP_PRIVATE|unix.MAP_ANONYMOUS)
		case "shared":
			hold(-1, unix.MAP_SHARED|unix.MAP_ANONYMOUS)
		case "memfd":
			fd := must(unix.MemfdCreate("held", 0))
			check(unix.Ftruncate(fd, held))
			hold(fd, unix.MAP_SHARED)
		case "reserve":
			must(unix.Mmap(-1, 0, 1<<36, unix.PROT_READ, unix.MAP_PRIVATE|unix.MAP_ANONYMOUS|unix.MAP_NORESERVE))
		case "open":
			must(unix.Open(arg, unix.O_RDONLY|unix.O_NONBLOCK, 0))
		case "map":
			fd := must(unix.Open(arg, unix.O_RDONLY, 0))
			region := must(unix.Mmap(fd, 0, int(must(unix.Seek(fd, 0, unix.SEEK_END))), unix.PROT_READ, unix.MAP_SHARED))
			check(unix.Close(fd))
			// Only the first half is used.
			bytes.Count(region[:len(region)/2], []byte{0})
			regions = append(regions, region)
		case "tmpfs":
			check(unix.Mount("sublet-test", arg, "tmpfs", 0, ""))
			writeFile(arg, "inside", held)
		case "name":
			check(os.WriteFile("/proc/self/comm", []byte(arg), 0))
		case "undumpable":
			check(unix.Prctl(unix.PR_SET_DUMPABLE, 0, 0, 0, 0))
		case "unmap":
			check(unix.Munmap(regions[must(strconv.Atoi(arg))]))
		case "forget":
			check(unix.Madvise(regions[must(strconv.Atoi(arg))], unix.MADV_DONTNEED))
		case "pageout":
			for _, region := range regions {
				check(unix.Madvise(region, unix.MADV_PAGEOUT))
			}
		case "use":
			for _, region := range regions {
				if !bytes.Equal(region, pattern) {
					panic("the program's memory has changed")
				}
			}
		}
	}
	faults := func() int64 {
		var usage unix.Rusage
		check(unix.Getrusage(unix.RUSAGE_SELF, &usage))
		return usage.Majflt
	}
	for _, command := range commands {
		run(command)
	}
	for lines := bufio.NewScanner(os.Stdin); lines.Scan(); {
		before := faults()
		run(lines.Text())
		fmt.Println(faults() - before)
	}
}

type program struct {
	cmd *exec.Cmd
	in  io.Writer
	out io.Reader
}

// startProgram returns once the program has run the commands.
func startProgram(t *testing.T, attr *syscall.SysProcAttr, commands ...string) *program {
	cmd := exec.Command("/proc/self/exe", commands...)
	cmd.Env, cmd.Stderr, cmd.SysProcAttr = []string{roleVariable + "=program", "GOGC=off"}, os.Stderr, attr
	p := &program{cmd: cmd, in: must(cmd.StdinPipe()), out: must(cmd.StdoutPipe())}
	check(cmd.Start())
	t.Cleanup(p.stop)
	p.do("nothing")
	return p
}

func (p *program) pid() int { return p.cmd.Process.Pid }

func (p *program) do(command string) (majorFaults int64) {
	must(fmt.Fprintln(p.in, command))
	must(fmt.Fscanln(p.out, &majorFaults))
	return majorFaults
}

func (p *program) stop() {
	_ = p.cmd.Process.Kill()
	_ = p.cmd.Wait()
}

func (p *program) snapshot(t *testing.T) *Snapshot {
	return must(Take(t.Context(), Scope{PIDs: []int{p.pid()}}))
}

// memoryOf returns the bytes of private and of shared memory in a snapshot.
func memoryOf(s *Snapshot) (private, shared int64) {
	for i := range s.records {
		if m := s.part(i).memory; m.inode == 0 {
			private += m.want.pages() * page()
		} else {
			shared += m.want.pages() * page()
		}
	}
	return private, shared
}

// pidsOf lists a snapshot's processes in order.
func pidsOf(s *Snapshot) (pids []int) {
	for i := range s.records {
		if p := s.part(i); p.kind == kindMemory {
			pids = append(pids, p.memory.pid)
		}
	}
	return slices.Compact(pids)
}

package morning

import (
	"fmt"
	"os"
	"strings"
	"syscall"
	"testing"

	"sublet/internal/host/gpu"
	"sublet/test/desk"
	"sublet/test/testenv"
)

// deskWithCards has two made-up cards, which only a script in the place of nvidia-smi knows
// of. It answers pmon with the given shell command. No real card is used.
func deskWithCards(t *testing.T, monitor string) *desk.Desk {
	if len(gpu.Find()) > 0 {
		t.Skip("this machine's own cards would be used")
	}
	t.Parallel()
	d := newDesk(t)
	d.Must(os.WriteFile(d.Dir+"/nvidia-smi", []byte(`#!/bin/sh
case $1 in
--query-gpu=memory*) cat "$DESK/memory";;
pmon) `+monitor+`;;
*) echo '0, 00000000:01:00.0, GPU-aa'; echo '1, 00000000:02:00.0, GPU-bb'
esac`), 0o755))
	d.Env = append(d.Env, "PATH="+d.Dir+":"+os.Getenv("PATH"), "SUBLET_MAX_LOAD=1000")
	return d
}

func TestJobsGetTheirOwnCardsAlthoughNvidiaSMIHangs(t *testing.T) {
	d := deskWithCards(t, "exec sleep 1000")
	agent := startAgent(d, "--slots", "3")
	for i, cards := range []string{"1", "1", "0"} {
		name := fmt.Sprint("saw", i)
		submit(d, `echo "[$CUDA_VISIBLE_DEVICES]" > `+name+`; until [ -e go ]; do sleep 0.1; done`, "--gpus", cards)
		testenv.Eventually(t, "the job to start", func() bool { return read(d, name) != "" })
	}
	if got := read(d, "saw0") + read(d, "saw1") + read(d, "saw2"); got != "[0]\n[1]\n[-1]\n" {
		t.Error(got)
	}
	d.Must(os.WriteFile(d.Dir+"/go", nil, 0o644))
	d.Sublet("wait")
	agent.Signal(syscall.SIGTERM)
	agent.ExitStatus()
}

func TestTheOwnersRenderHoldsOffLending(t *testing.T) {
	d := deskWithCards(t, `echo '# gpu pid type sm command'; echo "0 $(cat "$DESK/render") C 99 render"`)
	render := d.Launch(d.Command("sleep", "1000"))
	d.Must(os.WriteFile(d.Dir+"/render", fmt.Append(nil, render.Process.Pid), 0o644))
	startAgent(d)
	testenv.Eventually(t, "the reason", func() bool { return strings.Contains(d.Status().Reason, "your own programs are using a GPU") })
}

func TestAFrozenJobThatCrowdsItsCardIsQueuedAgain(t *testing.T) {
	desk.NeedIsolation(t)
	testenv.Need(t, "unshare")
	d := deskWithCards(t, `echo '# gpu pid type fb command'; echo "0 $(cat "$DESK/pid") C 3000 job"`)
	d.User = nil
	d.Must(os.Chown(d.Dir, 0, 0))
	startAgent(d)
	// The job opens a plain file by the card's name, in a /dev that only it sees.
	d.Sublet("submit", "--gpus", "1", "--", "unshare", "--mount", "sh", "-c",
		`mount -t tmpfs none /dev && exec 3>/dev/nvidia0 && echo $$ > pid && echo started >> starts && exec sleep 1000`)
	for i, c := range []struct{ memory, state string }{{"4096, 8192", "frozen"}, {"4095, 8192", "waiting"}} {
		d.Must(os.WriteFile(d.Dir+"/memory", []byte(c.memory+"\n"), 0o644))
		d.Leave()
		testenv.Eventually(t, "the job to run", func() bool { return d.Status().Queue.Running == 1 && read(d, "starts") != "" })
		d.Press()
		testenv.Eventually(t, "the job to be "+c.state, func() bool { return strings.Contains(d.Sublet("queue"), "1 "+c.state+".") })
		if starts := read(d, "starts"); starts != "started\n" {
			t.Fatalf("by return %d: %q", i+1, starts)
		}
	}
	d.Expect(d.Sublet("queue"), "only 49% was free")
	d.Leave()
	testenv.Eventually(t, "a second start", func() bool { return read(d, "starts") == "started\nstarted\n" })
	d.Sublet("cancel", "1")
}

package queue

import (
	"slices"
	"testing"
	"time"

	"pgregory.net/rapid"

	"sublet/test/testenv"
)

func TestMain(m *testing.M) {
	testenv.Seed()
	m.Run()
}

func drawCapacity(t *rapid.T) Capacity {
	return Capacity{
		Slots: rapid.IntRange(0, 4).Draw(t, "slots"), Cores: rapid.IntRange(1, 8).Draw(t, "cores"),
		Memory: rapid.Int64Range(1, 16).Draw(t, "memory"), GPUs: rapid.IntRange(0, 2).Draw(t, "gpus"),
	}
}

// anyNeeds may be more cores and memory than the machine has.
func anyNeeds(c Capacity) *rapid.Generator[Needs] {
	return rapid.Custom(func(t *rapid.T) Needs {
		return Needs{rapid.IntRange(0, 10).Draw(t, "cores"), rapid.Int64Range(0, 20).Draw(t, "memory"), rapid.IntRange(0, c.GPUs).Draw(t, "gpus")}
	})
}

// start moves the picked jobs from ready to running.
func start(c Capacity, running, ready []Needs) (nowRunning, stillReady []Needs, picked []int) {
	picked = c.Pick(running, ready)
	for i, needs := range ready {
		if slices.Contains(picked, i) {
			running = append(running, needs)
		} else {
			stillReady = append(stillReady, needs)
		}
	}
	return running, stillReady, picked
}

func TestAQueueDrainsWithinItsCapacity(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		c := drawCapacity(t)
		var running []Needs
		for ready := rapid.SliceOfN(anyNeeds(c), 1, 30).Draw(t, "jobs"); len(ready) > 0; {
			if running, ready, _ = start(c, running, ready); len(running) == 0 {
				t.Fatalf("the machine is idle, and %v wait", ready)
			}
			var cores, gpus int
			var memory int64
			for _, n := range running {
				if c.Slots == 0 {
					n.Cores = max(n.Cores, 1)
				}
				cores, memory, gpus = cores+min(n.Cores, c.Cores), memory+min(n.Memory, c.Memory), gpus+n.GPUs
			}
			if cores > c.Cores || memory > c.Memory || gpus > c.GPUs || c.Slots > 0 && len(running) > c.Slots {
				t.Fatalf("%v run in %+v", running, c)
			}
			ends := rapid.IntRange(0, len(running)-1).Draw(t, "ends")
			running = slices.Delete(running, ends, ends+1)
		}
	})
}

func TestTheFirstJobStartsOnceThoseThatRanBeforeItHaveEnded(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		c := drawCapacity(t)
		stream := rapid.SliceOfN(anyNeeds(c), 0, 8)
		running, _, _ := start(c, nil, stream.Draw(t, "earlier"))
		first := anyNeeds(c).Draw(t, "first")
		// The jobs that overtake it never end.
		for earlier := len(running); ; earlier, running = earlier-1, running[1:] {
			var picked []int
			running, _, picked = start(c, running, append([]Needs{first}, stream.Draw(t, "later")...))
			if slices.Contains(picked, 0) {
				return
			}
			if earlier == 0 {
				t.Fatalf("%v is starved by %v in %+v", first, running, c)
			}
		}
	})
}

func TestJobsFillWhatAWaitingOneLeaves(t *testing.T) {
	gpu, plain := Needs{GPUs: 1}, Needs{}
	if got := (Capacity{Cores: 4, GPUs: 1}).Pick([]Needs{gpu}, []Needs{gpu, gpu, plain, plain, plain}); !slices.Equal(got, []int{2, 3}) {
		t.Errorf("beside jobs that wait for the card: %v", got)
	}
	if got := (Capacity{Slots: 3, Cores: 2}).Pick(nil, []Needs{plain, plain, plain, plain}); !slices.Equal(got, []int{0, 1, 2}) {
		t.Errorf("with more slots than cores: %v", got)
	}
}

func TestAJobStartsOnlyIfAllItsDependenciesSucceeded(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		states := rapid.SliceOfN(rapid.SampledFrom([]State{Waiting, Running, Frozen, Done, Done, Failed, Cancelled}), 0, 4).Draw(t, "states")
		var after []Dependency
		for i, state := range states {
			after = append(after, Dependency{ID(i + 1), state})
		}
		v := Resolve(after)
		failed, cancelled := slices.Contains(states, Failed), slices.Contains(states, Cancelled)
		if v.Blocked != slices.ContainsFunc(states, func(s State) bool { return s != Done }) ||
			(v.State == Failed) != failed || v.State.Finished() != (failed || cancelled) || (v.Reason != "") != v.State.Finished() {
			t.Fatalf("%+v", v)
		}
	})
}

func TestOnlyAJobsOwnFailuresUseUpItsRetries(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		retries, own := rapid.IntRange(0, 4).Draw(t, "retries"), 0
		state, failures := Waiting, 0
		for state == Waiting {
			state, failures = Interruption.Next(failures, retries)
			if state == Waiting {
				state, failures = Failure.Next(failures, retries)
				own++
			}
		}
		if state != Failed || own != retries+1 {
			t.Fatalf("%s after %d failures", state, own)
		}
	})
}

func TestAJobThatCannotBeFrozenWaitsForALongAbsenceButNotForEver(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		hours := func(name string) time.Duration {
			return time.Duration(rapid.IntRange(0, 200).Draw(t, name)) * time.Hour
		}
		expected, left, waited := hours("expected")/10, hours("left")/10, hours("waited")
		switch starts := LongEnough(expected, left, waited); {
		case waited <= strictFor && starts != (left >= expected || left >= Night):
			t.Fatalf("at first it starts: %v", starts)
		case !starts && waited >= givesUpAfter:
			t.Fatal("it waits for ever")
		case starts && !LongEnough(expected, left, waited+hours("more")):
			t.Fatal("waiting made it stricter")
		}
	})
}

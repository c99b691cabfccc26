package batchsim

import (
	"cmp"
	"math"
	"slices"
	"testing"

	"pgregory.net/rapid"
)

// naive follows the published rules word for word. It shares no code with the
// simulator, and works everything out afresh from two lists.
type naive struct {
	procs          int
	policy         Policy
	now, headSince int64
	queue, running []*naiveJob
	ended          map[int][]int64
}

type naiveJob struct {
	row
	start, optimistic, first, prediction int64
	corrections                          int
}

func (j *naiveJob) expectedEnd() int64 { return j.start + j.prediction }

func naiveWaits(rows []row, procs int, policy Policy) []int64 {
	n := &naive{procs: procs, policy: policy, ended: map[int][]int64{}}
	var jobs []*naiveJob
	for len(jobs) < len(rows) || len(n.running) > 0 {
		if n.now = math.MaxInt64; len(jobs) < len(rows) {
			n.now = rows[len(jobs)].submit
		}
		for _, j := range n.running {
			n.now = min(n.now, j.start+min(j.run, j.prediction))
		}
		n.correct()
		for len(jobs) < len(rows) && rows[len(jobs)].submit == n.now {
			jobs = append(jobs, n.submit(rows[len(jobs)]))
		}
		for _, j := range slices.Clone(n.running) {
			if j.start+j.run == n.now {
				n.running = without(n.running, j)
				n.ended[j.user] = append(n.ended[j.user], j.run)
				n.pass()
			}
		}
	}
	waits := make([]int64, len(jobs))
	for i, j := range jobs {
		waits[i] = j.start - j.submit
	}
	return waits
}

func without(jobs []*naiveJob, j *naiveJob) []*naiveJob {
	return slices.DeleteFunc(jobs, func(other *naiveJob) bool { return other == j })
}

func (n *naive) correct() {
	minutes := []int64{1, 5, 15, 30, 60, 120, 300, 600, 1200, 3000, 6000}
	for _, j := range n.running {
		if j.expectedEnd() == n.now && j.prediction < j.run {
			j.prediction = min(j.request, j.first+60*minutes[j.corrections])
			j.corrections++
		}
	}
}

func (n *naive) submit(r row) *naiveJob {
	j := &naiveJob{row: r, first: r.request}
	if runs := n.ended[r.user]; n.policy == EASYPlusPlus && len(runs) >= 2 {
		j.first = min(r.request, (runs[len(runs)-1]+runs[len(runs)-2])/2)
	}
	if j.optimistic = j.first; n.policy == Predicted {
		j.optimistic, j.first = max(1, r.request/4), max(1, r.request/2)
	}
	if j.prediction = j.first; len(n.queue) == 0 {
		n.headSince = n.now
	}
	n.queue = append(n.queue, j)
	n.pass()
	return j
}

func (n *naive) freeAt(at int64) int {
	free := n.procs
	for _, j := range n.running {
		if j.expectedEnd() > at {
			free -= j.size
		}
	}
	return free
}

func (n *naive) start(j *naiveJob) {
	j.start, n.queue, n.running = n.now, without(n.queue, j), append(n.running, j)
}

func (n *naive) pass() {
	for len(n.queue) > 0 && n.queue[0].size <= n.freeAt(n.now) {
		n.start(n.queue[0])
		n.headSince = n.now
	}
	if len(n.queue) == 0 || n.policy == FCFS {
		return
	}
	shadow := int64(math.MaxInt64)
	for _, j := range n.running {
		if n.freeAt(j.expectedEnd()) >= n.queue[0].size {
			shadow = min(shadow, j.expectedEnd())
		}
	}
	extra, others := n.freeAt(shadow)-n.queue[0].size, slices.Clone(n.queue[1:])
	length := func(j *naiveJob) int64 {
		if n.policy == Predicted && n.now-n.headSince > 24*hour {
			return j.request
		}
		return j.optimistic
	}
	if n.policy != EASY {
		slices.SortStableFunc(others, func(a, b *naiveJob) int { return cmp.Compare(length(a), length(b)) })
	}
	for _, j := range others {
		switch {
		case j.size > n.freeAt(n.now):
		case n.now+length(j) <= shadow:
			n.start(j)
		case j.size <= extra:
			extra -= j.size
			n.start(j)
		}
	}
}

// optimist stands in for the learning predictor, with predictions that are often short.
type optimist struct{ asRequested }

func (h optimist) predict(job int32) (optimistic, expected int64) {
	return h.tasks[job].request / 4, h.tasks[job].request / 2
}

func hopefulWaits(t failer, rows []row, procs int, policy Policy) []int64 {
	batch := Admit(logOf(rows...), procs, RequestRun)
	predictor := policy.newPredictor(batch)
	if policy == Predicted {
		predictor = optimist{asRequested{batch}}
	}
	result, err := batch.runWith(policy, predictor, nil)
	if err != nil {
		t.Fatal(err)
	}
	return waitsOf(result)
}

// Jobs of 10 hours come every 5, and each is optimistic to end before the one that is
// running. They would keep the wide job out for as long as they came.
func TestWrongPredictionsDoNotStarveTheOldestJob(t *testing.T) {
	rows := []row{{0, 10 * hour, 20 * hour, 1, 1}, {1, 60, 60, 2, 2}}
	for i := range int64(100) {
		rows = append(rows, row{(i + 1) * 5 * hour, 10 * hour, 20 * hour, 1, 1})
	}
	if wait := hopefulWaits(t, rows, 2, Predicted)[1]; wait != 30*hour-1 {
		t.Errorf("the wide job waits %v", duration(wait))
	}
}

func TestEveryWaitEqualsThatOfANaiveSimulator(t *testing.T) {
	for _, policy := range Policies() {
		t.Run(string(policy), rapid.MakeCheck(func(t *rapid.T) {
			procs := rapid.SampledFrom([]int{2, 5, 16, 100}).Draw(t, "procs")
			rows := drawRows(t, procs)
			if got, want := hopefulWaits(t, rows, procs, policy), naiveWaits(rows, procs, policy); !slices.Equal(got, want) {
				t.Fatalf("waits are\n%v, want\n%v", got, want)
			}
		}))
	}
}

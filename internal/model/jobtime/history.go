package jobtime

import (
	"math"
	"slices"
	"time"

	"sublet/internal/model/workload"
)

// The statuses of the Standard Workload Format that matter here.
const (
	statusFailed    = 0
	statusCompleted = 1
	statusCancelled = 5
)

// request is what a job asks for. Jobs with the same request are of one kind.
type request struct {
	userID, applicationID, size, queue int
	limit                              time.Duration
	memoryKB                           float64
}

// record is what is known of a job. Its times are in log seconds unless they
// are durations.
type record struct {
	request
	logLimit, logSize float64
	submitted         time.Duration
	user              *user
	kind              *kind
	program           *program
	// application holds the jobs of everyone who ran this one, and alike those
	// of everyone who asked for this size and time.
	application, alike *shelf

	// pause is the time since the user's last submission, and think since the
	// end of their last job, which ran for previous.
	pause, think, previous float64
	// before is the kind of the user's last submission, and burst counts those
	// that this one closely follows.
	before    *kind
	burst     int
	predicted float64

	running, over  bool
	started, ended time.Duration
	length         float64
	status         int
	// gathered is the last gathering that took this job.
	gathered int
}

// shelf holds the latest jobs of some sort to have ended, oldest first.
type shelf struct {
	jobs  []*record
	count int
}

func (s *shelf) add(r *record, room int) {
	if len(s.jobs) == room {
		s.jobs = slices.Delete(s.jobs, 0, 1)
	}
	s.jobs = append(s.jobs, r)
	s.count++
}

// last returns the latest job, or nil.
func (s *shelf) last() *record {
	if len(s.jobs) == 0 {
		return nil
	}
	return s.jobs[len(s.jobs)-1]
}

// How many jobs each shelf holds, and how many unfinished ones a user's does.
const (
	userRoom        = 16
	kindRoom        = 10
	programRoom     = 6
	applicationRoom = 4
	alikeRoom       = 4
	openRoom        = 16
)

// kind is the jobs that made one request.
type kind struct {
	shelf
	crashes crashes
	// form is the running mean of the accuracy of their predictions.
	form float64
}

// program is one user's jobs of one application.
type program struct {
	shelf
	crashes crashes
}

type user struct {
	shelf
	// open are the latest jobs that have not ended, and latest is the last to be
	// submitted.
	open   []*record
	latest *record
	// form is the running mean of the accuracy of the user's predictions.
	form float64
	// bias is the network's row for this user.
	bias row
}

func (u *user) submit(r *record) {
	if len(u.open) == openRoom {
		// The oldest have run longest, and the newest are most like the next.
		u.open = slices.Delete(u.open, openRoom/2, openRoom/2+1)
	}
	u.open, u.latest = append(u.open, r), r
}

type programKey struct{ user, application int }

type alikeKey struct {
	size  int
	limit time.Duration
}

type history struct {
	users        map[int]*user
	kinds        map[request]*kind
	programs     map[programKey]*program
	applications map[int]*shelf
	alike        map[alikeKey]*shelf
}

func newHistory() history {
	return history{map[int]*user{}, map[request]*kind{}, map[programKey]*program{}, map[int]*shelf{}, map[alikeKey]*shelf{}}
}

func entry[K comparable, V any](m map[K]*V, key K) *V {
	if m[key] == nil {
		m[key] = new(V)
	}
	return m[key]
}

// burstPause is the longest pause between the jobs of a burst.
const burstPause = 20 * time.Second

// describe returns what is known of a job when it is submitted.
func (h *history) describe(job *workload.Job) record {
	asked := request{job.User, job.Application, max(1, job.Size()), job.Queue, max(0, job.RequestedTime), job.RequestedMemoryKB}
	r := record{
		request: asked, logLimit: toLog(asked.limit), logSize: math.Log(float64(asked.size)), submitted: job.Submit,
		user: entry(h.users, job.User), kind: entry(h.kinds, asked), alike: entry(h.alike, alikeKey{asked.size, asked.limit}),
		program: entry(h.programs, programKey{job.User, job.Application}),
		pause:   toLog(longest), think: toLog(longest),
	}
	if r.application = &r.program.shelf; job.Application >= 0 {
		r.application = entry(h.applications, job.Application)
	}
	if latest := r.user.latest; latest != nil {
		r.pause, r.before = logGap(latest.submitted, r.submitted), latest.kind
		if r.submitted-latest.submitted <= burstPause {
			r.burst = latest.burst + 1
		}
	}
	if last := r.user.last(); last != nil {
		r.think, r.previous = logGap(last.ended, r.submitted), last.length
	}
	return r
}

// logGap is the log of the time between two events, which is 0 if they coincide.
func logGap(from, to time.Duration) float64 { return math.Log(1 + max(0, to-from).Seconds()) }

// crashes returns the account by which a job is judged a crash: its kind's, or
// its program's while the kind has no history.
func (r *record) crashes() *crashes {
	if r.kind.count == 0 && r.applicationID >= 0 {
		return &r.program.crashes
	}
	return &r.kind.crashes
}

// end shelves a job, and reports whether it did: not if the job never ran, or crashed.
func (r *record) end(at, run time.Duration, status int) bool {
	r.over, r.ended, r.length, r.status = true, at, toLog(run), status
	u := r.user
	if i := slices.Index(u.open, r); i >= 0 {
		u.open = slices.Delete(u.open, i, i+1)
	}
	if run <= 0 || r.crashes().excuse(run, status == statusFailed) {
		return false
	}
	r.kind.crashes.note(run)
	r.program.crashes.note(run)
	accuracy := math.Exp(-math.Abs(r.length - r.predicted))
	u.form += (accuracy - u.form) / float64(min(u.count+1, 6))
	r.kind.form += (accuracy - r.kind.form) / float64(min(r.kind.count+1, 3))
	u.add(r, userRoom)
	r.kind.add(r, kindRoom)
	r.program.add(r, programRoom)
	r.alike.add(r, alikeRoom)
	if r.application != &r.program.shelf {
		r.application.add(r, applicationRoom)
	}
	return true
}

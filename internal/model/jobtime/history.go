package jobtime

import (
	"math"
	"slices"
	"time"

	"sublet/internal/model/workload"
)

// request is what a job asks for. Jobs with the same request are of one category.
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
	category          *category
	// userApp is the user's jobs of this application.
	userApp *category
	// application holds the jobs of everyone who ran this one, and shape those
	// of everyone who asked for this size and time.
	application, shape *window

	// pause is the time since the user's last submission, and think since the
	// end of their last job, which ran for previous.
	pause, think, previous float64
	// before is the category of the user's last submission, and burst counts those
	// that this one closely follows.
	before    *category
	burst     int
	predicted float64

	running, done  bool
	started, ended time.Duration
	length         float64
	status         int
	// round is the generator's last round that made a candidate of this job.
	round int
}

// window holds the latest jobs of a group to have ended, oldest first, and counts
// all that ever did.
type window struct {
	jobs  []*record
	count int
}

func (s *window) add(r *record, size int) {
	if len(s.jobs) == size {
		s.jobs = slices.Delete(s.jobs, 0, 1)
	}
	s.jobs = append(s.jobs, r)
	s.count++
}

// last returns the latest job, or nil.
func (s *window) last() *record {
	if len(s.jobs) == 0 {
		return nil
	}
	return s.jobs[len(s.jobs)-1]
}

// How many jobs each window holds, and how many unfinished ones are kept for a user.
const (
	userWindow        = 16
	categoryWindow    = 10
	userAppWindow     = 6
	applicationWindow = 4
	shapeWindow       = 4
	maxUnfinished     = 16
)

// category is the jobs that made one request, or that one user ran of one application.
type category struct {
	window
	crashes crashFilter
	// recentAccuracy is the running mean of the accuracy of their predictions. It is kept
	// only for a request.
	recentAccuracy float64
}

type user struct {
	window
	// unfinished are the latest jobs that have not ended, and latest is the last to be
	// submitted.
	unfinished []*record
	latest     *record
	// recentAccuracy is the running mean of the accuracy of the user's predictions.
	recentAccuracy float64
	// bias is the network's row for this user.
	bias row
}

func (u *user) submit(r *record) {
	if len(u.unfinished) == maxUnfinished {
		// The oldest have run longest, and the newest are most like the next.
		u.unfinished = slices.Delete(u.unfinished, maxUnfinished/2, maxUnfinished/2+1)
	}
	u.unfinished, u.latest = append(u.unfinished, r), r
}

type userAppKey struct{ user, application int }

type shapeKey struct {
	size  int
	limit time.Duration
}

type history struct {
	users        map[int]*user
	categories   map[request]*category
	userApps     map[userAppKey]*category
	applications map[int]*window
	shapes       map[shapeKey]*window
}

func newHistory() history {
	return history{map[int]*user{}, map[request]*category{}, map[userAppKey]*category{}, map[int]*window{}, map[shapeKey]*window{}}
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
		user: entry(h.users, job.User), category: entry(h.categories, asked), shape: entry(h.shapes, shapeKey{asked.size, asked.limit}),
		userApp: entry(h.userApps, userAppKey{job.User, job.Application}),
		pause:   toLog(longest), think: toLog(longest),
	}
	r.application = &r.userApp.window
	if job.Application >= 0 {
		r.application = entry(h.applications, job.Application)
	}
	if latest := r.user.latest; latest != nil {
		r.pause, r.before = logGap(latest.submitted, r.submitted), latest.category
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

// crashes returns the filter that judges whether a job crashed: its category's, or
// its userApp's while the category has no history.
func (r *record) crashes() *crashFilter {
	if r.category.count == 0 && r.applicationID >= 0 {
		return &r.userApp.crashes
	}
	return &r.category.crashes
}

// end adds a job to its windows and reports true, unless it never ran or crashed.
func (r *record) end(at, run time.Duration, status int) bool {
	r.done, r.ended, r.length, r.status = true, at, toLog(run), status
	u := r.user
	if i := slices.Index(u.unfinished, r); i >= 0 {
		u.unfinished = slices.Delete(u.unfinished, i, i+1)
	}
	if run <= 0 || r.crashes().reject(run, status == workload.Failed) {
		return false
	}
	r.category.crashes.accept(run)
	r.userApp.crashes.accept(run)
	accuracy := math.Exp(-math.Abs(r.length - r.predicted))
	u.recentAccuracy += (accuracy - u.recentAccuracy) / float64(min(u.count+1, 6))
	r.category.recentAccuracy += (accuracy - r.category.recentAccuracy) / float64(min(r.category.count+1, 3))
	u.add(r, userWindow)
	r.category.add(r, categoryWindow)
	r.userApp.add(r, userAppWindow)
	r.shape.add(r, shapeWindow)
	if r.application != &r.userApp.window {
		r.application.add(r, applicationWindow)
	}
	return true
}

const (
	// instantRun is the longest run that can be a crash.
	instantRun = 3 * time.Second
	// longRun is the shortest run after which an instant one counts as a crash.
	longRun = 10 * time.Minute
	// MaxCrashStreak is how many crashes in a row are ignored. Any more show that
	// the work really is that short.
	MaxCrashStreak = 32
)

// crashFilter keeps crashes out of a series of runs, because a job that dies at
// once says nothing of how long the work takes.
type crashFilter struct {
	// accepted is set once any run has been accepted.
	accepted bool
	// long is set if the latest run that was not instant was a long one.
	long bool
	// streak counts the crashes since that run.
	streak int
}

// reject reports whether a run is a crash, to be left out of the history: it was
// instant, and either it follows a long run, or it failed and none has run before.
func (c *crashFilter) reject(run time.Duration, failed bool) bool {
	if run > instantRun || !c.long && (c.accepted || !failed) {
		return false
	}
	c.streak++
	return c.streak <= MaxCrashStreak
}

// accept records a run that was not rejected.
func (c *crashFilter) accept(run time.Duration) {
	c.accepted = true
	if run > instantRun {
		c.long, c.streak = run >= longRun, 0
	}
}

// rejectsInstant reports whether an instant run would now be taken for a crash.
func (c *crashFilter) rejectsInstant() bool {
	return (c.long || c.streak > 0 && !c.accepted) && c.streak <= MaxCrashStreak
}

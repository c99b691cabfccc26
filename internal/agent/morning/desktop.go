package morning

import (
	"context"
	"strings"
	"sync"
	"time"

	"sublet/internal/host/notify"
)

// A desktop that cannot be reached is tried again at later inputs, less and less often. The
// first key of the morning may go to a login screen, before there is one.
const firstRetry, lastRetry = 2 * time.Second, 10 * time.Minute

// Desktop shows this user's news at their first input after there may be some. Any
// goroutine may call its methods.
type Desktop struct {
	// tell calls show if there is news, and returns its error.
	tell    func(show func(Summary) error) error
	ctx     context.Context
	cancel  context.CancelFunc
	working sync.WaitGroup

	mu                sync.Mutex
	expected, showing bool
	notBefore         time.Time
	retry             time.Duration
}

// NewDesktop returns one that gets its news as from Teller.Tell. It must be closed.
func NewDesktop(tell func(show func(Summary) error) error) *Desktop {
	d := &Desktop{tell: tell}
	d.ctx, d.cancel = context.WithCancel(context.Background())
	return d
}

// Expect says that there may be news.
func (d *Desktop) Expect() {
	d.mu.Lock()
	defer d.mu.Unlock()
	d.expected, d.notBefore, d.retry = true, time.Time{}, 0
}

// Input says that the user is here. It does not block.
func (d *Desktop) Input() {
	d.mu.Lock()
	defer d.mu.Unlock()
	if d.expected && !d.showing && !time.Now().Before(d.notBefore) && d.ctx.Err() == nil {
		d.expected, d.showing = false, true
		d.working.Go(d.show)
	}
}

func (d *Desktop) show() {
	err := d.tell(func(s Summary) error { return notify.Show(d.ctx, s.Title(), strings.TrimSpace(s.Text())) })
	d.mu.Lock()
	defer d.mu.Unlock()
	d.showing = false
	if err != nil {
		d.retry = min(max(2*d.retry, firstRetry), lastRetry)
		d.expected, d.notBefore = true, time.Now().Add(d.retry)
	}
}

// Close gives up a notification that is under way.
func (d *Desktop) Close() {
	d.mu.Lock()
	d.cancel()
	d.mu.Unlock()
	d.working.Wait()
}

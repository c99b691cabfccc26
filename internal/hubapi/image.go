package hubapi

import (
	"errors"
	"regexp"
	"slices"
	"time"

	"sublet/internal/model/timeline"
)

// OrderWait is the longest that the hub keeps an agent waiting for a new order. It
// is under the minute after which proxies commonly give up.
const OrderWait = 50 * time.Second

// Image is an entry in the hub's catalogue. It never names a program.
type Image struct {
	Name   string `json:"name"`
	Source string `json:"source,omitempty" doc:"A path, a URL, or whatever the site's load program takes. Users are not shown it."`
	SHA256 string `json:"sha256,omitempty" doc:"Only agents with the command driver can do without it."`
	Size   int64  `json:"size_bytes,omitempty" minimum:"0"`
}

// Order says what one machine should have: this image, freshly loaded, and no other.
type Order struct {
	ID    string `json:"ticket,omitempty" doc:"Names this copy. When it changes, erase all images first."`
	Image Image  `json:"image,omitzero" doc:"Left out, with the ticket, if the machine should have none."`
}

// Instruction is an order, as the answer to a report gives it.
type Instruction struct {
	Order
	InUse bool `json:"in_use,omitempty" doc:"A reservation has begun. Its holder may change a finished copy, so do not load that again."`
}

var orderIDForm = regexp.MustCompile(`^[a-z0-9]{0,64}$`)

// Check refuses an order that no hub would give. The image is for the loader to check.
func (o Order) Check() error {
	if !orderIDForm.MatchString(o.ID) || (o.ID == "") != (o.Image == Image{}) {
		return errors.New("the hub's order has no proper ticket")
	}
	return nil
}

// CopyState is how far one machine has come with an image.
type CopyState string

// The states of a copy. One that is waiting has not been begun, or was interrupted.
const (
	CopyWaiting CopyState = "waiting"
	CopyLoading CopyState = "loading"
	CopyReady   CopyState = "ready"
	CopyFailed  CopyState = "failed"
)

// Fault is the kind of a failed load. The error's text stays on the machine,
// because it can hold a path.
type Fault string

// The faults.
const (
	FaultMismatch Fault = "mismatch"
	FaultQuota    Fault = "quota"
	FaultOther    Fault = "other"
)

// Say words the fault as a clause about the image.
func (f Fault) Say() string {
	switch f {
	case FaultMismatch:
		return "its source does not have the catalogue's checksum and size"
	case FaultQuota:
		return "it does not fit the machine's quota"
	default:
		return "its source or the load program failed, or the agent's settings do not allow it"
	}
}

// LoaderStatus says how far an agent that loads images has come with its latest order.
type LoaderStatus struct {
	Driver     string           `json:"driver" enum:"files,command"`
	QuotaBytes int64            `json:"quota_bytes,omitempty"`
	OrderID    string           `json:"ticket,omitempty" doc:"The order that the rest is about."`
	State      CopyState        `json:"state,omitempty" enum:"waiting,loading,ready,failed"`
	Spent      timeline.Seconds `json:"spent_s,omitempty" doc:"The time spent loading, less failed tries. It is left out if an earlier agent did some of the work."`
	Warm       bool             `json:"warm,omitempty" doc:"The file has been read into memory during this lease."`
	Fault      Fault            `json:"fault,omitempty" doc:"Why the last try failed, until one succeeds."`
}

func (s LoaderStatus) check() error {
	const maxWord = 32
	known := slices.Contains([]CopyState{"", CopyWaiting, CopyLoading, CopyReady, CopyFailed}, s.State)
	if !known || !orderIDForm.MatchString(s.OrderID) || len(s.Driver) > maxWord || len(s.Fault) > maxWord ||
		s.QuotaBytes < 0 || s.Spent < 0 || time.Duration(s.Spent) > timeline.Week {
		return errors.New("the report on images has a state, a ticket or a number that no agent would send")
	}
	return nil
}

// Readiness says whether one of a reservation's machines has its image, or when it will.
type Readiness struct {
	Machine string           `json:"machine"`
	State   CopyState        `json:"state" enum:"waiting,loading,ready,failed"`
	Wait    timeline.Seconds `json:"wait_s"`
}

// SayImage says in one sentence whether the reservation's image is ready. It returns "" if
// there is none.
func (r Reservation) SayImage() string {
	var verdict string
	switch {
	case r.Ready == nil || r.Wait == nil:
		return ""
	case *r.Ready:
		verdict = "is ready"
	case slices.ContainsFunc(r.Copies, func(each Readiness) bool { return each.State == CopyFailed }):
		verdict = "is not ready"
	case *r.Wait == 0:
		verdict = "should be ready by the start"
	case r.State == Upcoming || r.State == Proposed:
		verdict = "should be ready about " + r.Wait.String() + " after the start"
	default:
		verdict = "should be ready in about " + r.Wait.String()
	}
	return "The image " + r.Image + " " + verdict + "."
}

// ImageReport is the catalogue, and what is loaded where.
type ImageReport struct {
	Policy   string `json:"policy"`
	Machines int    `json:"machines" doc:"Those whose agents load images, as far as the caller may count them."`
	Hits
	Images []ImageCopies `json:"images" nullable:"false"`
	Copies []Copy        `json:"copies" nullable:"false" doc:"The first 1,000 on machines that the caller may see, in order of machine."`
	More   int           `json:"more_copies,omitempty" doc:"How many the limit left out."`
}

// Hits says how often an image was ready when it was wanted.
type Hits struct {
	Requests int     `json:"requests" doc:"One for each machine of a reservation that has begun."`
	Hits     int     `json:"hits" doc:"Those that had the image ready at the start."`
	HitRate  float64 `json:"hit_rate" doc:"With no requests, it is 0."`
}

// Add counts more requests.
func (h *Hits) Add(requests, hits int) {
	h.Requests, h.Hits = h.Requests+requests, h.Hits+hits
	h.HitRate = float64(h.Hits) / float64(max(1, h.Requests))
}

// Listing is an image, with what the hub has learned of it.
type Listing struct {
	Image
	LoadTime timeline.Seconds `json:"load_time_s"`
	Timed    int              `json:"loads_timed" doc:"The loads behind load_time_s. With none, it is a guess."`
	Hits
}

// ImageCopies is a listing, with its copies counted.
type ImageCopies struct {
	Listing
	Ready    int `json:"ready" doc:"Whole and verified, on a machine that is lent and not reserved."`
	Parked   int `json:"parked" doc:"Whole and verified, on a machine that is not lent."`
	Loading  int `json:"loading" doc:"On the way, or waiting for the machine to be lent."`
	Failed   int `json:"failed"`
	Reserved int `json:"reserved" doc:"In use, or set aside for a reservation."`
}

// Copy is the image on one machine.
type Copy struct {
	Machine  string    `json:"machine"`
	Room     string    `json:"room"`
	Image    string    `json:"image"`
	State    CopyState `json:"state" enum:"waiting,loading,ready,failed"`
	Lent     bool      `json:"lent"`
	Reserved bool      `json:"reserved,omitempty"`
	Reason   string    `json:"reason" doc:"Why it was ordered, or why it failed."`
}

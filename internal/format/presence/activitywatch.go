package presence

import (
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"strings"
	"time"

	"sublet/internal/format/fileio"
	"sublet/internal/format/table"
	"sublet/internal/model/timeline"
)

const (
	// watcherPause is the longest hole between two events that does not mean that
	// the watcher had stopped.
	watcherPause = time.Minute
	// maxBucketDepth is how deep in an export a bucket may lie.
	maxBucketDepth = 3
)

// watchEvent is all that is taken of an event, so no window title is kept.
type watchEvent struct {
	Timestamp string   `json:"timestamp"`
	Duration  *float64 `json:"duration"`
	Data      struct {
		Status any `json:"status"`
	} `json:"data"`
}

// watchBucket is the events of one watcher that say whether the owner was there.
type watchBucket struct {
	host             string
	present, watched []timeline.Span
}

func sniffActivityWatch(in *table.Input) bool {
	has := func(key string) bool { return strings.Contains(in.Head, `"`+key+`"`) }
	return strings.IndexAny(strings.TrimSpace(in.Head), "{[") == 0 && (has("buckets") || has("timestamp") && has("duration") && has("data"))
}

// watchReader walks through an export an event at a time, since the buckets of
// other watchers can be very large.
type watchReader struct {
	builder *Builder
	limit   *fileio.LimitedReader
	json    *json.Decoder
	events  int
	watched map[*machineLog][]timeline.Span
}

func readActivityWatch(in *table.Input, b *Builder) error {
	limit := &fileio.LimitedReader{Reader: in, Left: table.MaxRowBytes, Err: errors.New("an event is longer than 1 MiB, which is the limit")}
	r := watchReader{builder: b, limit: limit, json: json.NewDecoder(limit), watched: map[*machineLog][]timeline.Span{}}
	err := r.export()
	if errors.Is(err, io.EOF) || errors.Is(err, io.ErrUnexpectedEOF) {
		err = errors.New("the file is cut short")
	}
	if err != nil {
		return fmt.Errorf("%s: at byte %d, event %d: %w", in.Name, r.json.InputOffset(), r.events, err)
	}
	if len(r.watched) == 0 {
		return fmt.Errorf("%s: there is no event of aw-watcher-afk; export that bucket, or all of them, from ActivityWatch's Raw Data page", in.Name)
	}
	if in.Zone == nil {
		in.Summary.Notef("ActivityWatch keeps UTC, so habits follow that; --tz names the machine's own zone.")
	}
	for m, spans := range r.watched {
		watched := timeline.Merge(spans)
		for i := 1; i < len(watched); i++ {
			if from, to := watched[i-1].End, watched[i].Start; to.Sub(from) > watcherPause {
				m.addGap(from, to)
			}
		}
	}
	return nil
}

// export reads all buckets, one bucket, or a bare list of events.
func (r *watchReader) export() error {
	if strings.HasPrefix(strings.TrimSpace(r.builder.in.Head), "[") {
		var bucket watchBucket
		if err := r.list(&bucket); err != nil {
			return err
		}
		if err := r.addBucket(bucket); err != nil {
			return err
		}
	} else if err := r.value(0); err != nil {
		return err
	}
	if _, err := r.json.Token(); !errors.Is(err, io.EOF) {
		return errors.New("more follows the end of the export; keep each export in a file of its own")
	}
	return nil
}

// value reads any value, and adds each object in it that has events.
func (r *watchReader) value(depth int) error {
	r.limit.Left = table.MaxRowBytes
	if depth > maxBucketDepth {
		return r.json.Decode(new(json.RawMessage))
	}
	token, err := r.json.Token()
	if _, opens := token.(json.Delim); err != nil || !opens {
		return err
	}
	var bucket watchBucket
	for err == nil && r.json.More() {
		var key json.Token
		if token == json.Delim('{') {
			key, err = r.json.Token()
		}
		switch {
		case err != nil:
		case key == "events":
			err = r.list(&bucket)
		case key == "hostname":
			err = r.json.Decode(&bucket.host)
		default:
			err = r.value(depth + 1)
		}
	}
	if err == nil {
		_, err = r.json.Token()
	}
	if err != nil {
		return err
	}
	return r.addBucket(bucket)
}

func (r *watchReader) list(bucket *watchBucket) error {
	if token, err := r.json.Token(); err != nil || token == nil {
		return err
	} else if token != json.Delim('[') {
		return errors.New("the events are not a list")
	}
	for r.json.More() {
		r.events++
		if r.events > table.MaxRows {
			return table.ErrTooManyRows
		}
		r.limit.Left = table.MaxRowBytes
		var event watchEvent
		if err := r.json.Decode(&event); err != nil {
			return err
		}
		if err := r.addEvent(bucket, event); err != nil {
			return err
		}
	}
	_, err := r.json.Token()
	return err
}

func (r *watchReader) addEvent(bucket *watchBucket, event watchEvent) error {
	status, _ := event.Data.Status.(string)
	if status != "afk" && status != "not-afk" {
		r.builder.in.Skip(0, "events of other watchers than aw-watcher-afk")
		return nil
	}
	start, err := r.builder.parseTime("the timestamp", event.Timestamp)
	if err != nil {
		return err
	}
	if event.Duration == nil || *event.Duration > table.LeapYear.Seconds() {
		return errors.New("its duration is missing, or more than a year")
	}
	span := timeline.Span{Start: start, End: start.Add(time.Duration(max(0, *event.Duration) * float64(time.Second)).Round(time.Microsecond))}
	if span.Empty() {
		r.builder.in.Skip(0, "events of no length")
		return nil
	}
	if err := table.CheckYear(span.End); err != nil {
		return fmt.Errorf("its end %w", err)
	}
	bucket.watched = append(bucket.watched, span)
	if status == "not-afk" {
		bucket.present = append(bucket.present, span)
	}
	return r.builder.observe(span.End)
}

func (r *watchReader) addBucket(bucket watchBucket) error {
	if len(bucket.watched) == 0 {
		return nil
	}
	m, err := r.builder.machine(bucket.host)
	if err != nil {
		return err
	}
	for _, span := range bucket.present {
		m.addPresence(span.Start, span.End)
	}
	r.watched[m] = append(r.watched[m], bucket.watched...)
	return nil
}

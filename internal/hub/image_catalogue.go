package hub

import (
	"crypto/sha256"
	"encoding/hex"
	"fmt"
	"io"
	"maps"
	"net/url"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"sublet/internal/host/imageload"
	"sublet/internal/hub/store"
	"sublet/internal/hubapi"
	"sublet/internal/model/preload"
	"sublet/internal/model/timeline"
)

const (
	// assumedLoadRate, in bytes a second, and assumedLoadTime stand in until a load has
	// been timed. The time is what Boloor et al. (2008) report.
	assumedLoadRate = 50e6
	assumedLoadTime = 12 * time.Minute
)

// catalogue is the images by name. Each has a load time, if only a guess.
type catalogue map[string]store.Listing

func readCatalogue(fleet *store.Fleet) (catalogue, error) {
	listings, err := fleet.Images()
	var bytes, seconds float64
	for _, l := range listings {
		if l.Timed > 0 && l.Size > 0 {
			bytes, seconds = bytes+float64(l.Size), seconds+l.LoadTime.Seconds()
		}
	}
	rate := assumedLoadRate
	if seconds > 0 {
		rate = bytes / seconds
	}
	c := make(catalogue, len(listings))
	for _, l := range listings {
		switch {
		case l.Timed > 0:
		case l.Size > 0:
			l.LoadTime = time.Duration(min(float64(l.Size)/rate, timeline.Day.Seconds()) * float64(time.Second))
		default:
			l.LoadTime = assumedLoadTime
		}
		l.LoadTime = max(time.Second, l.LoadTime.Round(time.Second))
		c[l.Name] = l
	}
	return c, err
}

// forPlanner gives load times in whole minutes. A policy looks one load time ahead,
// and should neither look at mere seconds nor hear of every small change.
func (c catalogue) forPlanner() []preload.Image {
	var images []preload.Image
	for _, name := range slices.Sorted(maps.Keys(c)) {
		images = append(images, preload.Image{Name: name, LoadTime: max(time.Minute, c[name].LoadTime.Round(time.Minute))})
	}
	return images
}

// lead is how long before a reservation its image is ordered.
func (c catalogue) lead(image string) time.Duration {
	return max(preload.DefaultLead, 2*c[image].LoadTime)
}

// checkImage refuses an entry that no agent would load.
func checkImage(image hubapi.Image) error {
	if err := imageload.Image(image).Check(); err != nil {
		return refuse(Invalid, "%v", err)
	}
	if address, err := url.Parse(image.Source); err == nil && image.SHA256 == "" && (address.Scheme == "http" || address.Scheme == "https") {
		return refuse(Invalid, "an image that is fetched from a URL needs its SHA-256")
	}
	return nil
}

// ExamineImage checks an image and, if its source is a path, reads that for its checksum
// and size. No route calls it, since it opens whatever file it is told to.
func ExamineImage(image hubapi.Image) (hubapi.Image, error) {
	if err := checkImage(image); err != nil || image.SHA256 != "" || image.Source == "" {
		return image, err
	}
	info, err := os.Stat(image.Source)
	switch {
	case !filepath.IsAbs(image.Source) && err == nil && info.Mode().IsRegular():
		return image, refuse(Invalid, "give the absolute path at which the agents find %s", image.Source)
	case !filepath.IsAbs(image.Source):
		return image, nil
	case err != nil:
		return image, fmt.Errorf("%w; if only the agents can read it, give its --sha256", err)
	case !info.Mode().IsRegular():
		return image, fmt.Errorf("%s is not a plain file", image.Source)
	case image.Size != 0 && image.Size != info.Size():
		return image, fmt.Errorf("%s has %d bytes, not %d", image.Source, info.Size(), image.Size)
	}
	file, err := os.Open(image.Source)
	if err != nil {
		return image, err
	}
	defer file.Close()
	hash := sha256.New()
	image.Size, err = io.Copy(hash, file)
	image.SHA256 = hex.EncodeToString(hash.Sum(nil))
	return image, err
}

// AddImage lists an image, in place of any with its name.
func (a *Admin) AddImage(image hubapi.Image) error {
	if err := checkImage(image); err != nil {
		return err
	}
	image.SHA256 = strings.ToLower(image.SHA256)
	return translate(a.store.AddImage(image), store.ErrCatalogueFull, refuse(Conflict, "%v", store.ErrCatalogueFull))
}

// RemoveImage takes an image out of the catalogue. Its copies are then erased.
func (a *Admin) RemoveImage(name string) error {
	err := translate(a.store.RemoveImage(name, a.now()), store.ErrNotFound, noImage(NotFound, name))
	return translate(err, store.ErrReserved, refuse(Conflict, "%v", store.ErrReserved))
}

func noImage(kind Kind, name string) error {
	return refuse(kind, "the catalogue has no image %.80q; `sublet reserve images` lists them", name)
}

// Images returns the catalogue in order of name, and the hits over all requests,
// also those for images that have left it.
func (a *Admin) Images() ([]hubapi.Listing, hubapi.Hits, error) { return listImages(a.store) }

func listImages(fleet *store.Fleet) (listings []hubapi.Listing, total hubapi.Hits, err error) {
	c, err := readCatalogue(fleet)
	if err != nil {
		return nil, total, err
	}
	tallies, err := fleet.ImageTallies()
	byImage := map[string]store.ImageTally{}
	for _, t := range tallies {
		byImage[t.Image] = t
		total.Add(t.Requests, t.Hits)
	}
	listings = make([]hubapi.Listing, len(c))
	for i, name := range slices.Sorted(maps.Keys(c)) {
		listings[i] = hubapi.Listing{Image: c[name].Image, LoadTime: timeline.Seconds(c[name].LoadTime), Timed: c[name].Timed}
		listings[i].Add(byImage[name].Requests, byImage[name].Hits)
	}
	return listings, total, err
}

// ImageRequests returns the requests that came without notice, oldest first, to the second.
func (a *Admin) ImageRequests() ([]preload.Request, error) {
	stored, err := a.store.WalkIns(store.AllRequests)
	requests := make([]preload.Request, len(stored))
	for i, r := range stored {
		requests[i] = preload.Request{Arrival: r.At.Truncate(time.Second), Image: r.Image, Duration: r.Length}
	}
	return requests, err
}

// ImageNames returns the names in the catalogue, in order.
func (h *Hub) ImageNames(caller Caller) ([]string, error) {
	if err := caller.Require(People...); err != nil {
		return nil, err
	}
	c, err := readCatalogue(h.store)
	return slices.Sorted(maps.Keys(c)), err
}

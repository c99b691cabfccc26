package hub

import (
	"errors"
	"maps"
	"net/http"
	"net/url"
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

// CheckImage refuses an entry that no agent would load.
func CheckImage(image hubapi.Image) error {
	if err := imageload.Image(image).Check(); err != nil {
		return err
	}
	if address, err := url.Parse(image.Source); err == nil && image.SHA256 == "" && (address.Scheme == "http" || address.Scheme == "https") {
		return errors.New("an image that is fetched from a URL needs its SHA-256")
	}
	return nil
}

// AddImage lists an image, in place of any with its name.
func AddImage(fleet *store.Fleet, image hubapi.Image) error {
	if err := CheckImage(image); err != nil {
		return hubapi.Refuse(http.StatusUnprocessableEntity, "%v", err)
	}
	image.SHA256 = strings.ToLower(image.SHA256)
	err := fleet.AddImage(store.Image(image))
	if errors.Is(err, store.ErrCatalogueFull) {
		return hubapi.Refuse(http.StatusConflict, "%v", store.ErrCatalogueFull)
	}
	return err
}

// RemoveImage takes an image out of the catalogue. Its copies are then erased.
func RemoveImage(fleet *store.Fleet, name string, now time.Time) error {
	switch err := fleet.RemoveImage(name, now); {
	case errors.Is(err, store.ErrNotFound):
		return noImage(http.StatusNotFound, name)
	case errors.Is(err, store.ErrReserved):
		return hubapi.Refuse(http.StatusConflict, "%v", store.ErrReserved)
	default:
		return err
	}
}

func noImage(status int, name string) error {
	return hubapi.Refuse(status, "the catalogue has no image %.80q; `sublet reserve images` lists them", name)
}

// ListImages returns the catalogue in order of name, and the hits over all requests,
// also those for images that have left it.
func ListImages(fleet *store.Fleet) (listings []hubapi.Listing, total hubapi.Hits, err error) {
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
		listings[i] = hubapi.Listing{Image: hubapi.Image(c[name].Image), LoadTime: timeline.Seconds(c[name].LoadTime), Timed: c[name].Timed}
		listings[i].Add(byImage[name].Requests, byImage[name].Hits)
	}
	return listings, total, err
}

// ImageNames returns the catalogue's, in order.
func (h *Hub) ImageNames(caller Caller) ([]string, error) {
	if err := caller.Must(People...); err != nil {
		return nil, err
	}
	c, err := readCatalogue(h.store)
	return slices.Sorted(maps.Keys(c)), err
}

// AddImage is the function of that name, for an admin.
func (h *Hub) AddImage(caller Caller, image hubapi.Image) error {
	if err := caller.Must(hubapi.Admin); err != nil {
		return err
	}
	return AddImage(h.store, image)
}

// RemoveImage is the function of that name, for an admin.
func (h *Hub) RemoveImage(caller Caller, name string) error {
	if err := caller.Must(hubapi.Admin); err != nil {
		return err
	}
	return RemoveImage(h.store, name, h.Now())
}

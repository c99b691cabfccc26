package cli

import (
	"fmt"
	"strconv"
	"time"

	"github.com/spf13/cobra"

	"sublet/internal/format/report"
	"sublet/internal/hubapi"
)

func newReserveImages() *cobra.Command {
	return reserveCommand("images", "List the images, and where they are loaded", func(cmd *cobra.Command, flags *reserveFlags, client *hubapi.Client, _ string) error {
		images, err := client.Images(cmd.Context())
		if err != nil {
			return err
		}
		return showText(cmd, images, sayImages(images))
	})
}

func sayImages(images hubapi.ImageReport) string {
	if len(images.Images) == 0 {
		return "The hub has no images. Its administrator adds them with `sublet hub image add`.\n"
	}
	readyOn := map[string][]string{}
	for _, found := range images.Copies {
		if found.State == hubapi.CopyReady && found.Lent && !found.Reserved {
			readyOn[found.Image] = append(readyOn[found.Image], found.Machine)
		}
	}
	table := report.Table{{"image", "size", "load time", "requests", "hit rate", "loading", "failed", "reserved", "ready", "on"}}
	for _, i := range images.Images {
		table.Add(i.Name, sayImageSize(i.Listing), sayLoadTime(i.Listing), strconv.Itoa(i.Requests), sayHitRate(i.Hits),
			strconv.Itoa(i.Loading), strconv.Itoa(i.Failed), strconv.Itoa(i.Reserved), strconv.Itoa(i.Ready), report.Some(readyOn[i.Name]))
	}
	return table.String() + fmt.Sprintf("\nThe policy is %s. The image was ready at once for %d of %s.\n",
		report.Plain(images.Policy), images.Hits.Hits, report.Count(images.Requests, "request"))
}

func sayImageSize(l hubapi.Listing) string {
	if l.Size == 0 {
		return "-"
	}
	return report.Bytes(l.Size)
}

func sayLoadTime(l hubapi.Listing) string {
	if l.Timed == 0 {
		return l.LoadTime.String() + " (a guess)"
	}
	return l.LoadTime.String()
}

func sayHitRate(hits hubapi.Hits) string {
	if hits.Requests == 0 {
		return "-"
	}
	return report.Percent(hits.HitRate)
}

// awaitImage asks after a reservation until its image is ready. It gives up if the
// reservation breaks, and returns the last that it heard.
func awaitImage(cmd *cobra.Command, client *hubapi.Client, r hubapi.Reservation) (hubapi.Reservation, error) {
	pending := func() bool { return r.Ready != nil && !*r.Ready }
	if pending() {
		note(cmd, "Reserved as %s. %s", r.ID, r.SayImage())
	}
	for pending() && r.State != hubapi.Broken {
		time.Sleep(time.Second)
		latest, err := client.Reservation(cmd.Context(), r.ID)
		if err != nil {
			return r, err
		}
		r = latest
	}
	if pending() {
		return r, fmt.Errorf("reservation %s broke before its image was ready; replace the machines that it lost, or cancel it", r.ID)
	}
	return r, nil
}

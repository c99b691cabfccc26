package web

import (
	"net/http"

	"sublet/internal/hubapi"
)

const copiesPerPage = 100

type imagesPage struct {
	hubapi.ImageReport
	Admin bool
	Setup setup
	// ReadyNow and LoadingNow count the free copies of all images.
	ReadyNow, LoadingNow int
	Pager                pager
}

func showImages(req *pageRequest) error {
	images, err := req.hub.Images(req.caller)
	if err != nil {
		return err
	}
	page := imagesPage{ImageReport: images, Admin: req.caller.Role == hubapi.Admin, Setup: req.setup()}
	if page.Copies, page.Pager, err = paged(req, images.Copies, copiesPerPage); err != nil {
		return err
	}
	for _, image := range images.Images {
		page.ReadyNow, page.LoadingNow = page.ReadyNow+image.Ready, page.LoadingNow+image.Loading
	}
	return req.render(http.StatusOK, "images", "Images", page)
}

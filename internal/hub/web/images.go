package web

import (
	"net/http"

	"sublet/internal/hubapi"
)

const copiesPerPage = 100

type imagesPage struct {
	hubapi.Stock
	Admin bool
	Setup setup
	// ReadyNow and LoadingNow count the free copies of all images.
	ReadyNow, LoadingNow int
	Pager                pager
}

func showImages(v *visit) error {
	stock, err := v.hub.Stock(v.caller)
	if err != nil {
		return err
	}
	page := imagesPage{Stock: stock, Admin: v.caller.Role == hubapi.Admin, Setup: v.setup()}
	if page.Copies, page.Pager, err = paged(v, stock.Copies, copiesPerPage); err != nil {
		return err
	}
	for _, image := range stock.Images {
		page.ReadyNow, page.LoadingNow = page.ReadyNow+image.Ready, page.LoadingNow+image.Loading
	}
	return v.render(http.StatusOK, "images", "Images", page)
}

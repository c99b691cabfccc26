package web

import (
	"maps"
	"net/http"
	"strconv"

	"sublet/internal/hubapi"
)

// maxPageNumber keeps an offset from overflowing.
const maxPageNumber = 1_000_000

// pager says which of a long list is shown. A link is empty if there is no such page.
type pager struct {
	First, Last, Total int
	Previous, Next     string
}

// offset returns how many items come before the page that was asked for.
func (req *pageRequest) offset(perPage int) (int, error) {
	text := req.r.Form.Get("page")
	if text == "" {
		return 0, nil
	}
	number, err := strconv.Atoi(text)
	if err != nil || number < 1 || number > maxPageNumber {
		return 0, hubapi.Refuse(http.StatusUnprocessableEntity, "there is no page %.20q; pages count from 1", text)
	}
	return (number - 1) * perPage, nil
}

// lastOffset returns where the last page begins. That page stands in for any
// beyond it, since a list may shrink while a link to it is open.
func lastOffset(total, perPage int) int { return max(0, total-1) / perPage * perPage }

func (req *pageRequest) pager(offset, perPage, total int) pager {
	to := func(offset int) string {
		query := maps.Clone(req.r.Form)
		query.Del("done")
		query.Set("page", strconv.Itoa(offset/perPage+1))
		return link(req.r.URL.Path, query)
	}
	p := pager{First: offset + 1, Last: min(offset+perPage, total), Total: total}
	if offset > 0 {
		p.Previous = to(offset - perPage)
	}
	if p.Last < total {
		p.Next = to(offset + perPage)
	}
	return p
}

// paged returns the part of a list that was asked for.
func paged[T any](req *pageRequest, list []T, perPage int) ([]T, pager, error) {
	offset, err := req.offset(perPage)
	offset = min(offset, lastOffset(len(list), perPage))
	shown := req.pager(offset, perPage, len(list))
	return list[offset:shown.Last], shown, err
}

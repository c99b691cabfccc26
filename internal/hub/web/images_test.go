package web

import (
	"net/url"
	"testing"
	"time"

	"sublet/internal/hub"
	"sublet/internal/hubapi"
	"sublet/internal/model/lease"
)

func TestAnImageIsReservedAndShownWhereItMayBeSeen(t *testing.T) {
	const name, escaped = "a<b>&c", "a&lt;b&gt;&amp;c"
	l := smallLab(t)
	user, admin := l.as(hubapi.User), l.as(hubapi.Admin)
	admin.get("/images").expect(200, "No images yet")
	l.must(l.admin.AddImage(hubapi.Image{Name: name, Source: "/srv/secret"}))
	for _, machine := range []string{"lab-open", "office-ada"} {
		status := hubapi.Status{State: lease.Lent, LastInput: l.now.Add(-time.Hour), Loader: &hubapi.LoaderStatus{Driver: "command"}}
		_, err := l.hub.Report(hub.Caller{Role: hubapi.Agent, Name: machine}, hubapi.Report{Status: status})
		l.must(err)
	}
	form := url.Values{"count": {"2"}, "hours": {"1"}, "image": {name}}
	admin.get("/reserve?"+form.Encode()).expect(200, "should be ready about 12 min after the start", " selected>"+escaped).lacks(name)
	user.get(user.post("/reservations", form).location()).expect(200, escaped, "should be ready in about 12 min").lacks(name)
	user.get("/images").expect(200, escaped, "lab-open", "0 of 2 requests").lacks(name, "office-ada", "secret")
	admin.get("/images").expect(200, "lab-open", "office-ada")
}

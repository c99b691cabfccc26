package web

import (
	"net/http"
	"net/url"
	"regexp"
	"strings"
	"time"

	"sublet/internal/hub"
	"sublet/internal/hubapi"
)

// cookie returns the session's cookie. Under TLS, its prefix keeps other hosts of
// the same campus domain from setting it.
func (s *site) cookie(key string, life time.Duration) *http.Cookie {
	name := "sublet_session"
	if s.secure {
		name = "__Host-" + name
	}
	return &http.Cookie{
		Name: name, Value: key, Path: "/", MaxAge: int(life / time.Second),
		HttpOnly: true, Secure: s.secure, SameSite: http.SameSiteLaxMode,
	}
}

func (req *pageRequest) sessionKey() string {
	if cookie, err := req.r.Cookie(req.cookie("", 0).Name); err == nil {
		return cookie.Value
	}
	return ""
}

// authenticate sets the caller. It asks the hub each time, so a token that is revoked
// or has expired ends its sessions at once.
func (req *pageRequest) authenticate() (err error) {
	var found bool
	if req.session, found = req.sessions.find(req.sessionKey(), req.hub.Now()); !found {
		return hubapi.Refuse(http.StatusUnauthorized, "log in first")
	}
	if req.caller, err = req.hub.AuthenticateSession(req.session.token); statusOf(err) == http.StatusUnauthorized {
		req.sessions.end(req.sessionKey())
	}
	return err
}

// loggedIn sends anyone without a session to log in, and from there back to the page they wanted.
func loggedIn(handle handler) handler {
	return func(req *pageRequest) error {
		switch err := req.authenticate(); {
		case err == nil:
			return handle(req)
		case statusOf(err) != http.StatusUnauthorized:
			return err
		case req.r.Method == http.MethodPost:
			return req.redirect("/login", url.Values{"next": {req.formsPage()}})
		case req.r.URL.RequestURI() == "/":
			return req.redirect("/login", nil)
		default:
			return req.redirect("/login", url.Values{"next": {req.r.URL.RequestURI()}})
		}
	}
}

// formsPage returns the page that a form came from, which will say that it was not carried out.
func (req *pageRequest) formsPage() string {
	if id := req.r.PathValue("id"); id != "" {
		return link("/reservations/"+id, url.Values{"done": {"nothing"}})
	}
	return link("/reserve", askAgain(req.r.PostForm, "nothing"))
}

type loginPage struct {
	Next, Problem string
	Generated     bool
	Setup         setup
}

func showLogin(req *pageRequest) error {
	next := req.r.Form.Get("next")
	if req.authenticate() == nil {
		return req.redirect(ownPage(next))
	}
	return req.render(http.StatusOK, "login", "Log in", loginPage{Next: next, Generated: req.hub.Generated(), Setup: req.setup()})
}

func logIn(req *pageRequest) error {
	// Only the body is read, because addresses end up in logs.
	secret, next := strings.TrimSpace(req.r.PostForm.Get("token")), req.r.PostForm.Get("next")
	caller, err := req.hub.Authenticate(secret, req.r.RemoteAddr)
	if err == nil {
		err = caller.Require(hub.People...)
	}
	if status := statusOf(err); status != 0 {
		return req.render(status, "login", "Log in", loginPage{next, err.Error(), req.hub.Generated(), req.setup()})
	}
	if err != nil {
		return err
	}
	req.sessions.end(req.sessionKey())
	http.SetCookie(req.w, req.cookie(req.sessions.start(caller.Token, req.hub.Now()), sessionLife))
	return req.redirect(ownPage(next))
}

func logOut(req *pageRequest) error {
	req.sessions.end(req.sessionKey())
	http.SetCookie(req.w, req.cookie("", -time.Second))
	return req.redirect("/login", nil)
}

var pagePath = regexp.MustCompile(`^(/[a-z0-9]+)+$`)

// ownPage returns the page of this hub that an address names, or else the first
// page. Only a plain path and a query survive, so it cannot lead to another site.
func ownPage(address string) (path string, query url.Values) {
	parsed, err := url.Parse(address)
	if err != nil || parsed.Scheme != "" || parsed.Host != "" || parsed.Path != "/" && !pagePath.MatchString(parsed.Path) {
		return "/", nil
	}
	return parsed.Path, parsed.Query()
}

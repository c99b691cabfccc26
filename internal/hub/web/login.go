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

func (v *visit) sessionKey() string {
	if cookie, err := v.r.Cookie(v.cookie("", 0).Name); err == nil {
		return cookie.Value
	}
	return ""
}

// recognise sets the caller. It asks the hub each time, so a token that is revoked
// or has expired ends its sessions at once.
func (v *visit) recognise() (err error) {
	var found bool
	if v.session, found = v.sessions.find(v.sessionKey(), v.hub.Now()); !found {
		return hubapi.Refuse(http.StatusUnauthorized, "log in first")
	}
	if v.caller, err = v.hub.Recognise(v.session.token); statusOf(err) == http.StatusUnauthorized {
		v.sessions.end(v.sessionKey())
	}
	return err
}

// loggedIn sends a stranger to log in, and from there back to the page they wanted.
func loggedIn(handle handler) handler {
	return func(v *visit) error {
		switch err := v.recognise(); {
		case err == nil:
			return handle(v)
		case statusOf(err) != http.StatusUnauthorized:
			return err
		case v.r.Method == http.MethodPost:
			return v.redirect("/login", url.Values{"next": {v.formsPage()}})
		case v.r.URL.RequestURI() == "/":
			return v.redirect("/login", nil)
		default:
			return v.redirect("/login", url.Values{"next": {v.r.URL.RequestURI()}})
		}
	}
}

// formsPage returns the page that a form came from, which will say that it was not carried out.
func (v *visit) formsPage() string {
	if id := v.r.PathValue("id"); id != "" {
		return link("/reservations/"+id, url.Values{"done": {"nothing"}})
	}
	return link("/reserve", askAgain(v.r.PostForm, "nothing"))
}

type loginPage struct {
	Next, Problem string
	Generated     bool
	Setup         setup
}

func showLogin(v *visit) error {
	next := v.r.Form.Get("next")
	if v.recognise() == nil {
		return v.redirect(ownPage(next))
	}
	return v.render(http.StatusOK, "login", "Log in", loginPage{Next: next, Generated: v.hub.Generated(), Setup: v.setup()})
}

func logIn(v *visit) error {
	// Only the body is read, because addresses end up in logs.
	secret, next := strings.TrimSpace(v.r.PostForm.Get("token")), v.r.PostForm.Get("next")
	caller, err := v.hub.Authenticate(secret, v.r.RemoteAddr)
	if err == nil {
		err = caller.Must(hub.People...)
	}
	if status := statusOf(err); status != 0 {
		return v.render(status, "login", "Log in", loginPage{next, err.Error(), v.hub.Generated(), v.setup()})
	}
	if err != nil {
		return err
	}
	v.sessions.end(v.sessionKey())
	http.SetCookie(v.w, v.cookie(v.sessions.start(caller.Token, v.hub.Now()), sessionLife))
	return v.redirect(ownPage(next))
}

func logOut(v *visit) error {
	v.sessions.end(v.sessionKey())
	http.SetCookie(v.w, v.cookie("", -time.Second))
	return v.redirect("/login", nil)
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

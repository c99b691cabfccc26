package web

import (
	"bytes"
	"context"
	"crypto/sha256"
	"embed"
	"errors"
	"fmt"
	"html/template"
	"io/fs"
	"net/http"
	"path"
	"strings"
	"sync"

	"sublet/internal/hub"
	"sublet/internal/hub/api"
	"sublet/internal/hubapi"
)

//go:embed templates static
var files embed.FS

// templates holds each page's template, joined with the layout, by its file's name.
// They are parsed on first use, so that no other command pays for them.
var templates = sync.OnceValue(func() map[string]*template.Template {
	const layoutFile = "templates/layout.html"
	layout := template.Must(template.New(path.Base(layoutFile)).Funcs(templateFuncs).ParseFS(files, layoutFile))
	names, _ := fs.Glob(files, "templates/*.html")
	pages := map[string]*template.Template{}
	for _, name := range names {
		if name != layoutFile {
			pages[strings.TrimSuffix(path.Base(name), ".html")] = template.Must(template.Must(layout.Clone()).ParseFS(files, name))
		}
	}
	return pages
})

// frame is what the layout shows around a page.
type frame struct {
	Title     string
	Caller    hub.Caller
	Generated bool
	Sections  []section
	// Here is the path of the section that the page belongs to.
	Here string
	Page any
}

// render sends a whole page, or nothing if it returns an error.
func (req *pageRequest) render(status int, name, title string, page any) error {
	here, _, _ := strings.Cut(req.r.URL.Path[1:], "/")
	var body bytes.Buffer
	if err := templates()[name].Execute(&body, frame{title, req.caller, req.hub.Generated(), sections, "/" + here, page}); err != nil {
		return err
	}
	req.w.Header().Set("Content-Type", "text/html; charset=utf-8")
	req.w.WriteHeader(status)
	_, _ = body.WriteTo(req.w)
	return nil
}

// statusOf returns the status of a refusal, by the hub or by a page, and 0 for any other error.
func statusOf(err error) int { return hubapi.StatusOf(api.WithStatus(err)) }

// fail shows a refusal. The cause of the hub's own failure goes only to its log,
// since it can name paths.
func (req *pageRequest) fail(err error) {
	refusal, ok := errors.AsType[*hubapi.Refusal](api.WithStatus(err))
	if !ok {
		if !errors.Is(err, context.Canceled) {
			req.hub.Log().Error("cannot show a page", "route", req.r.Pattern, "error", err)
		}
		refusal = &hubapi.Refusal{Status: http.StatusInternalServerError, Detail: "the hub has failed, and its log says why"}
	}
	if req.render(refusal.Status, "problem", http.StatusText(refusal.Status), refusal) != nil {
		http.Error(req.w, refusal.Detail, refusal.Status)
	}
}

// staticVersion changes with the static files, so that browsers may keep them.
var staticVersion = sync.OnceValue(func() string {
	hash := sha256.New()
	names, _ := fs.Glob(files, "static/*")
	for _, name := range names {
		content, _ := files.ReadFile(name)
		hash.Write(content)
	}
	return fmt.Sprintf("%.6x", hash.Sum(nil))
})

// staticTypes does not ask the system, whose table may call a script plain text.
var staticTypes = map[string]string{".css": "text/css; charset=utf-8", ".js": "text/javascript; charset=utf-8", ".svg": "image/svg+xml"}

func serveStatic(w http.ResponseWriter, r *http.Request) {
	name := r.PathValue("file")
	content, err := files.ReadFile("static/" + name)
	if err != nil {
		http.NotFound(w, r)
		return
	}
	if r.URL.Query().Get("v") == staticVersion() {
		w.Header().Set("Cache-Control", "max-age=31536000, immutable")
	}
	w.Header().Set("Content-Type", staticTypes[path.Ext(name)])
	_, _ = w.Write(content)
}

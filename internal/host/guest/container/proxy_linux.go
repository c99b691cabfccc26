package container

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"io"
	"log"
	"net"
	"net/http"
	"net/http/httputil"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"sync/atomic"

	"sublet/internal/host/proc"
)

// label marks a container that some job has made. It alone does not make a container a
// job's, because an image that is committed from one hands it on.
const label = "sublet.guest"

var (
	createPath = regexp.MustCompile(`^(?:/v[^/]+)?(/libpod)?/containers/create$`)
	startPath  = regexp.MustCompile(`^(?:/v[^/]+)?(?:/libpod)?/containers/(.+)/(?:re)?start$`)
	fullID     = regexp.MustCompile(`^[0-9a-f]{64}$`)
)

// proxy stands between a job and a daemon.
type proxy struct {
	set      *Set
	daemon   daemon
	forward  http.Handler
	canPause atomic.Bool
}

func (s *Set) listen(path string, d daemon) (*http.Server, error) {
	_ = os.Remove(path)
	listener, err := new(net.ListenConfig).Listen(context.Background(), "unix", path)
	if err != nil {
		return nil, err
	}
	err = os.Chmod(path, 0o600)
	if d.User != nil {
		err = errors.Join(err, os.Chown(path, int(d.User.Uid), int(d.User.Gid)))
	}
	if err != nil {
		return nil, errors.Join(err, listener.Close())
	}
	silent := log.New(io.Discard, "", 0)
	forward := &httputil.ReverseProxy{
		Rewrite:       func(r *httputil.ProxyRequest) { r.Out.URL.Scheme, r.Out.URL.Host = "http", "docker" },
		Transport:     d.transport(),
		FlushInterval: -1,
		ErrorLog:      silent,
		ErrorHandler:  func(w http.ResponseWriter, _ *http.Request, err error) { refuse(w, err) },
	}
	// There are no timeouts, since a frozen client may stop anywhere for hours.
	server := &http.Server{Handler: &proxy{set: s, daemon: d, forward: forward}, ErrorLog: silent}
	go func() { _ = server.Serve(listener) }()
	return server, nil
}

// refuse answers as a daemon does, so that the client prints the reason.
func refuse(w http.ResponseWriter, reason error) {
	w.Header().Set("Content-Type", "application/json")
	w.WriteHeader(http.StatusBadGateway)
	_ = json.NewEncoder(w).Encode(map[string]string{"message": "sublet: " + reason.Error()})
}

func (p *proxy) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	// A build's output begins before all of its input has been sent.
	_ = http.NewResponseController(w).EnableFullDuplex()
	create, start := createPath.FindStringSubmatch(r.URL.Path), startPath.FindStringSubmatch(r.URL.Path)
	var err error
	switch {
	case r.Method == http.MethodPost && create != nil:
		err = p.create(w, r, create[1] != "")
	case r.Method == http.MethodPost && start != nil:
		err = p.start(w, r, start[1])
	default:
		p.forward.ServeHTTP(w, r)
	}
	if err != nil {
		refuse(w, err)
	}
}

func (p *proxy) create(w http.ResponseWriter, r *http.Request, libpod bool) error {
	if !p.canPause.Load() {
		if err := p.daemon.checkPause(); err != nil {
			return err
		}
		p.canPause.Store(true)
	}
	body, err := io.ReadAll(http.MaxBytesReader(w, r.Body, bodyLimit))
	if err == nil {
		body, err = mark(body, libpod)
	}
	if err != nil {
		return err
	}
	r.Body, r.ContentLength, r.TransferEncoding = io.NopCloser(bytes.NewReader(body)), int64(len(body)), nil
	p.forward.ServeHTTP(w, r)
	return nil
}

// mark labels the container that a request describes, and makes it the first to be killed
// when memory runs out. All else is kept, numbers to their last digit.
func mark(body []byte, libpod bool) ([]byte, error) {
	var config map[string]any
	decoder := json.NewDecoder(bytes.NewReader(body))
	decoder.UseNumber()
	if decoder.Decode(&config) != nil || config == nil {
		return nil, errors.New("the request to create a container is no JSON object")
	}
	if libpod {
		member(config, "labels")[label], config["oom_score_adj"] = "true", 1000
	} else {
		member(config, "Labels")[label], member(config, "HostConfig")["OomScoreAdj"] = "true", 1000
	}
	return json.Marshal(config)
}

// member returns the object under a key, and adds one if need be. Daemons ignore a key's case.
func member(object map[string]any, key string) map[string]any {
	for name, value := range object {
		if !strings.EqualFold(name, key) {
			continue
		}
		if found, ok := value.(map[string]any); ok {
			return found
		}
		delete(object, name)
	}
	added := map[string]any{}
	object[key] = added
	return added
}

// start takes a container for the job's if a job made it, and it is this one that sets it
// running. The record comes first, so that no crash leaves it running unknown.
func (p *proxy) start(w http.ResponseWriter, r *http.Request, name string) error {
	found, err := p.daemon.inspect(name)
	if err != nil && !errors.Is(err, errNotFound) {
		return err
	}
	s, ours := p.set, record{Version: 1, ID: found.ID, Daemon: p.daemon}
	_, unknown := os.Stat(s.path(ours))
	if found.Config.Labels[label] == "" || !fullID.MatchString(found.ID) || found.State.Running && unknown != nil {
		p.forward.ServeHTTP(w, r)
		return nil
	}
	// A pass that has seen the container not running must not take the new record away.
	s.pass.Lock()
	s.countStart(ours, +1)
	err = s.save(ours)
	s.pass.Unlock()
	defer s.countStart(ours, -1)
	if err != nil {
		return err
	}
	// The daemon goes on with a start whose client has died, so this must too.
	ctx, cancel := context.WithCancel(context.WithoutCancel(r.Context()))
	defer cancel()
	p.forward.ServeHTTP(w, r.WithContext(ctx))
	_ = s.settle()
	s.locate(ours)
	return nil
}

func (s *Set) countStart(r record, change int) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.starting[r.ID] += change
	if s.starting[r.ID] == 0 {
		delete(s.starting, r.ID)
	}
}

// locate records the cgroup of a container that has started, and gives it the least
// weight. Asking for that at creation would fail where there is no cpu controller.
func (s *Set) locate(r record) {
	now, _ := r.state()
	if !now.Running {
		return
	}
	r.Cgroup = cgroupNamed(now.Pid, r.ID)
	_ = s.save(r)
	_ = r.Daemon.call("POST", "/containers/"+r.ID+"/update", []byte(`{"CpuShares":2}`), nil)
}

// cgroupNamed returns the folder of the highest cgroup v2 around a process that has a
// container's id in its name, or nothing.
func cgroupNamed(pid int, id string) string {
	_, path, _ := strings.Cut("\n"+proc.Of(pid).Read("cgroup"), "\n0::")
	before, after, found := strings.Cut(strings.TrimSpace(path), id)
	if !found {
		return ""
	}
	suffix, _, _ := strings.Cut(after, "/")
	return filepath.Join(proc.CgroupRoot, before+id+suffix)
}

//go:build linux

package fleet

import (
	"bytes"
	"crypto/sha256"
	"encoding/json"
	"fmt"
	"math/rand/v2"
	"net/http"
	"net/http/httptest"
	"os"
	"slices"
	"strconv"
	"strings"
	"sync/atomic"
	"syscall"
	"testing"
	"time"

	"sublet/internal/agent/control"
	"sublet/internal/hubapi"
	"sublet/internal/model/lease"
	"sublet/test/desk"
	"sublet/test/testenv"
)

// imageLab is a hub, with a user at its command line.
type imageLab struct {
	*desk.Server
	user    []string
	admin   *hubapi.Client
	members map[string]*member
}

func newImageLab(t *testing.T) *imageLab {
	t.Parallel()
	s := desk.NewServer(t)
	return &imageLab{s, s.Flags(hubapi.User, "ada"), s.Client(hubapi.Admin, "root"), map[string]*member{}}
}

// join returns once the hub knows that the new machine has a lease.
func (l *imageLab) join(name string, flags ...string) *member {
	l.members[name] = join(l, name, append(l.Flags(hubapi.Agent, name), flags...)...)
	l.eventually(name+" to be offered", func() bool { return get[hubapi.Fleet](l, l.admin, "/fleet").States["offered"] == len(l.members) })
	return l.members[name]
}

// eventually asks at a pace that keeps within a token's rate. Its deadline allows for
// a restore and a snapshot of every process that the tests' user has.
func (l *imageLab) eventually(what string, done func() bool) {
	l.Helper()
	const patience = 6 * testenv.Patience
	for deadline := time.Now().Add(patience); !done(); time.Sleep(30 * time.Millisecond) {
		if time.Now().After(deadline) {
			l.Fatalf("waited %v for: %s", patience, what)
		}
	}
}

func (l *imageLab) reserve(args ...string) (r hubapi.Reservation) {
	l.Helper()
	l.Must(json.Unmarshal([]byte(l.Sublet(slices.Concat([]string{"reserve", "--json"}, args, l.user)...)), &r))
	return r
}

func (l *imageLab) show(id string) hubapi.Reservation {
	return get[hubapi.Reservation](l, l.admin, "/reservations/"+id)
}

func (l *imageLab) copiesOf(name string) hubapi.ImageCopies {
	images := get[hubapi.ImageReport](l, l.admin, "/images").Images
	return images[slices.IndexFunc(images, func(i hubapi.ImageCopies) bool { return i.Name == name })]
}

func (m *member) image(folder, name string) []byte {
	content, _ := os.ReadFile(m.Dir + "/images/" + folder + "/" + name)
	return content
}

func generatedImage(seed byte) []byte {
	content := make([]byte, 1<<20)
	_, _ = rand.NewChaCha8([32]byte{seed}).Read(content)
	return content
}

// slowSource serves half of an image, and the rest only once it is opened.
type slowSource struct {
	*httptest.Server
	open chan struct{}
	// resumedAt is where the latest request for a range began.
	resumedAt atomic.Int64
}

func newSlowSource(tb testing.TB, content []byte) *slowSource {
	s := &slowSource{open: make(chan struct{})}
	s.Server = httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		var from int
		if _, err := fmt.Sscanf(r.Header.Get("Range"), "bytes=%d-", &from); err == nil {
			w.Header().Set("Content-Range", fmt.Sprintf("bytes %d-%d/%d", from, len(content)-1, len(content)))
			w.WriteHeader(http.StatusPartialContent)
			s.resumedAt.Store(int64(from))
		}
		half := max(from, len(content)/2)
		_, _ = w.Write(content[from:half])
		_ = http.NewResponseController(w).Flush()
		select {
		case <-s.open:
			_, _ = w.Write(content[half:])
		case <-r.Context().Done():
		}
	}))
	tb.Cleanup(func() {
		s.CloseClientConnections()
		s.Close()
	})
	return s
}

func TestThePopularImageIsReadyAndARareOneOutlivesAKilledAgent(t *testing.T) {
	l := newImageLab(t)
	popular, rare := generatedImage(1), generatedImage(2)
	source := newSlowSource(t, rare)
	l.Must(os.WriteFile(l.Keep+"/popular", popular, 0o644))
	l.Sublet("hub", "image", "add", "popular", l.Keep+"/popular")
	l.Sublet("hub", "image", "add", "rare", source.URL+"/rare", "--sha256", fmt.Sprintf("%x", sha256.Sum256(rare)))
	for _, name := range []string{"one", "two", "three"} {
		l.join(name, "--image-driver", "files", "--image-dir", "images", "--image-quota", "8MiB", "--image-sources", l.Keep)
	}

	// Nothing but these requests makes the image popular.
	for range 6 {
		l.Must(l.admin.Cancel(t.Context(), l.reserve("--image", "popular", "--for", "1h").ID))
	}
	l.eventually("the policy to have a copy ready", func() bool { return l.copiesOf("popular").Ready > 0 })
	hits := l.copiesOf("popular").Hits.Hits
	first := l.reserve("--image", "popular", "--for", "1h")
	if !*first.Ready || *first.Wait != 0 || !bytes.Equal(l.members[first.Machines[0]].image("ready", "popular"), popular) || l.copiesOf("popular").Hits.Hits != hits+1 {
		t.Fatalf("the popular image is not ready at once: %+v", first)
	}

	second := l.reserve("--image", "rare", "--for", "1h")
	if *second.Ready || *second.Wait <= 0 {
		t.Fatalf("the rare image must be waited for: %+v", second)
	}
	m := l.members[second.Machines[0]]
	l.eventually("half of the load", func() bool {
		return len(m.image("partial", "rare")) == len(rare)/2 && l.show(second.ID).Copies[0].State == hubapi.CopyLoading
	})
	nothingIsReady := func(when string) {
		if left, _ := os.ReadDir(m.Dir + "/images/ready"); len(left) > 0 || *l.show(second.ID).Ready || l.copiesOf("rare").Ready > 0 {
			t.Fatalf("%s, the machine has %v, and the hub says %+v", when, left, l.show(second.ID))
		}
	}
	m.agent.Kill()
	nothingIsReady("after the kill")
	source.resumedAt.Store(0)
	m.agent = m.Start(m.flags...)
	l.eventually("the load to be resumed", func() bool { return source.resumedAt.Load() == int64(len(rare)/2) })
	nothingIsReady("after the restart")

	close(source.open)
	l.eventually("the rare image to be ready", func() bool { return *l.show(second.ID).Ready })
	if !bytes.Equal(m.image("ready", "rare"), rare) {
		t.Error("what is ready is not the image")
	}
	l.Expect(l.Sublet(append([]string{"reserve", "show", second.ID}, l.user...)...), "The image rare is ready.")
	l.eventually("the image to be warmed", func() bool {
		machines := get[hubapi.Machines](t, l.admin, "/machines").Machines
		return slices.ContainsFunc(machines, func(each hubapi.Machine) bool { return each.Name == m.name && each.Status.Loader.Warm })
	})

	// The holder may write to their copy, and not even a new agent loads over that.
	m.agent.Kill()
	m.Must(os.WriteFile(m.Dir+"/images/ready/rare", []byte("work"), 0o644))
	m.agent = m.Start(m.flags...)
	l.eventually("the agent to find its image", func() bool { return strings.Contains(m.agent.Printed(), "The image rare is ready.") })
	if kept := m.image("ready", "rare"); string(kept) != "work" {
		t.Errorf("the holder's work was replaced by %d bytes", len(kept))
	}
	l.Must(l.admin.Cancel(t.Context(), second.ID))
	l.eventually("the released machine to be erased", func() bool { return string(m.image("ready", "rare")) != "work" })
}

func TestALoadProgramRunsOnlyDuringALease(t *testing.T) {
	l := newImageLab(t)
	// The program notes whether the snapshot has been taken, and then waits for a file.
	l.Must(os.WriteFile(l.Dir+"/load", []byte(`#!/bin/sh
test -s "$DESK/state/snapshot" || exit 1
echo $$ > "$DESK/pid.new" && mv "$DESK/pid.new" "$DESK/pid"
until test -e "$DESK/finish"; do sleep 0.05; done
`), 0o755))
	l.Sublet("hub", "image", "add", "tools")
	m := l.join("desk", "--timeout", "1h", "--image-driver", "command", "--image-load", l.Dir+"/load", "--image-erase", "true")
	made := l.reserve("--image", "tools", "--for", "1h")
	loader := func() int {
		text, _ := os.ReadFile(m.Dir + "/pid")
		pid, _ := strconv.Atoi(strings.TrimSpace(string(text)))
		return pid
	}
	l.eventually("the program to start", func() bool { return loader() != 0 })

	m.Press()
	m.Await(lease.Present)
	l.eventually("the program to be killed", func() bool { return syscall.Kill(loader(), 0) != nil })
	l.eventually("the owner's memory to be restored", func() bool { return strings.Contains(m.agent.Printed(), "of your programs and files is in memory") })
	l.Must(os.Remove(m.Dir+"/pid"), os.WriteFile(m.Dir+"/finish", nil, 0o644))
	l.eventually("the hub to hear of the owner", func() bool { return l.show(made.ID).State == hubapi.Broken })
	if shown := l.show(made.ID); shown.Copies[0].State != hubapi.CopyWaiting || loader() != 0 {
		t.Fatalf("while the owner is there: %+v", shown)
	}

	m.Sublet("away")
	l.eventually("the load to be finished in the next lease", func() bool { return *l.show(made.ID).Ready })
}

func TestAnImageThatIsNotWhatTheCatalogueSaysIsNeverReady(t *testing.T) {
	l := newImageLab(t)
	path := l.Keep + "/disk"
	l.Must(os.WriteFile(path, generatedImage(1), 0o644))
	l.Sublet("hub", "image", "add", "disk", path)
	l.Must(os.WriteFile(path, generatedImage(2), 0o644))
	m := l.join("desk", "--image-driver", "files", "--image-dir", "images", "--image-quota", "8MiB", "--image-sources", l.Keep)

	said, err := l.Command(desk.Binary, append([]string{"reserve", "--image", "disk", "--for", "1h", "--wait"}, l.user...)...).CombinedOutput()
	l.Expect(string(said), "The image disk is not ready.", "does not have the catalogue's checksum", "broke before its image was ready")
	l.Expect(fmt.Sprint(get[hubapi.Fleet](t, l.admin, "/fleet").Attention), "cannot load or erase its image")
	l.Expect(fmt.Sprint(m.look().Warnings), "image-failed", "its SHA-256 is")
	if err == nil || m.image("ready", "disk") != nil {
		t.Fatal("a wrong file was taken for the image")
	}

	// Listing the file as it is mends the load, and with it the reservation.
	l.Sublet("hub", "image", "add", "disk", path)
	l.eventually("the reservation to be whole", func() bool {
		r := get[hubapi.Reservations](t, l.admin, "/reservations").Reservations[0]
		return *r.Ready && r.State == hubapi.Active
	})
}

func TestACopyThatIsSpoiltBeforeItsUseIsLoadedAgain(t *testing.T) {
	l := newImageLab(t)
	l.Must(os.WriteFile(l.Keep+"/disk", generatedImage(1), 0o644))
	l.Sublet("hub", "image", "add", "disk", l.Keep+"/disk")
	m := l.join("desk", "--image-driver", "files", "--image-dir", "images", "--image-quota", "8MiB", "--image-sources", l.Keep)
	made := l.reserve("--image", "disk", "--for", "1h", "--at", time.Now().Add(40*time.Minute).Format(time.RFC3339), "--wait")
	if made.State != hubapi.Upcoming || !*made.Ready {
		t.Fatalf("it must be ready before its start: %+v", made)
	}
	m.Must(os.WriteFile(m.Dir+"/images/ready/disk", []byte("spoilt"), 0o644))
	l.eventually("the image to be loaded again", func() bool {
		// This has the agent report now, and not in 30 s.
		_, _ = control.Ask(m.State, control.Request{Verb: control.Flush})
		return bytes.Equal(m.image("ready", "disk"), generatedImage(1))
	})
}

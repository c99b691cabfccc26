package dirs

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"testing"
)

func described(host, id, boot string, local bool, adapters ...string) machine {
	return machine{Version: machineVersion, Host: host, ID: id, Boot: boot, Local: local, Adapters: adapters}
}

func TestAMachineIsKnownAgainAndNoOtherIsTakenForIt(t *testing.T) {
	const disk, network = true, false
	desk := described("desk", "id", "boot", network, "wired", "wireless")
	laptop := described("laptop", "id", "boot", disk)
	bare := described("desk", "", "boot", network)
	for name, c := range map[string]struct {
		steps []machine
		same  bool
	}{
		"renamed":                     {[]machine{desk, described("new", "id", "boot", network, "wired")}, true},
		"reinstalled":                 {[]machine{desk, described("desk", "new", "next", network, "wired")}, true},
		"with no adapter in sight":    {[]machine{desk, described("desk", "id", "next", network), described("new", "id", "next", network, "wired")}, true},
		"renamed, then reinstalled":   {[]machine{desk, described("new", "id", "boot", network, "wired"), described("new", "new", "next", network, "wired")}, true},
		"a clone":                     {[]machine{desk, described("other", "id", "other", network, "other")}, false},
		"a clone with the same name":  {[]machine{desk, described("desk", "id", "other", network, "other")}, false},
		"a clone with no adapter":     {[]machine{desk, described("other", "id", "other", network)}, false},
		"a namesake with no adapter":  {[]machine{desk, described("desk", "other", "other", network)}, false},
		"with no id, restarted":       {[]machine{bare, described("desk", "", "next", network)}, true},
		"another with no id":          {[]machine{bare, described("other", "", "other", network)}, false},
		"renamed, with a local home":  {[]machine{laptop, described("new", "id", "boot", disk)}, true},
		"a new one, with its disk":    {[]machine{laptop, described("new", "new", "next", disk, "new")}, true},
		"a container on it":           {[]machine{laptop, described("other", "other", "boot", disk)}, false},
		"a client of its home folder": {[]machine{laptop, described("other", "other", "other", network)}, false},
	} {
		home, dir := t.TempDir(), ""
		for _, m := range c.steps {
			var err error
			if dir, err = m.claim(home, nil); err != nil {
				t.Fatal(err)
			}
		}
		if (dir == home) != c.same {
			t.Errorf("%s: the folder is %s under %s", name, dir, home)
		}
	}
}

func TestClaimsAtOneMomentGiveEachMachineOneFolder(t *testing.T) {
	const machines, processes = 6, 3
	home := t.TempDir()
	var (
		dirs   [machines][processes]string
		claims sync.WaitGroup
	)
	for i := range machines * processes {
		claims.Go(func() {
			var err error
			m := described("../localhost", fmt.Sprint(i%machines), "", false)
			if dirs[i%machines][i/machines], err = m.claim(home, nil); err != nil {
				t.Error(err)
			}
		})
	}
	claims.Wait()
	var got []string
	for _, own := range dirs {
		got = append(got, slices.Compact(own[:])...)
	}
	slices.Sort(got)
	if want := StateDirs(home); !slices.Equal(got, want) || len(want) != machines {
		t.Errorf("the machines took %v, of %v", got, want)
	}
}

func TestAnUnreadableRecordStopsOnlyAMachineThatItMayBe(t *testing.T) {
	for content, want := range map[string]string{`{"version": 2}`: "has version 2", "": "damaged"} {
		home := t.TempDir()
		first, second := described("first", "1", "", false), described("second", "2", "", false)
		_, err := first.claim(home, nil)
		own, again := second.claim(home, nil)
		if err := errors.Join(err, again, os.WriteFile(filepath.Join(home, machineFile), []byte(content), 0o600)); err != nil {
			t.Fatal(err)
		}
		if _, err := first.claim(home, nil); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%q: got %v, want %q", content, err, want)
		}
		if dir, err := second.claim(home, nil); dir != own {
			t.Errorf("%q: the other machine has %q, %v", content, dir, err)
		}
	}
}

func TestOnlyBuiltInAdaptersIdentifyAMachine(t *testing.T) {
	sys := t.TempDir()
	for name, adapter := range map[string]struct{ device, assigned, address string }{
		"eno1":    {"pci0000:00/0000:00:1f.6", "0", "00:00:5e:00:53:01"},
		"dock":    {"pci0000:00/0000:00:14.0/usb2/2-1", "0", "00:00:5e:00:53:02"},
		"random":  {"pci0000:00/0000:00:14.3", "3", "02:00:5e:00:53:03"},
		"blank":   {"pci0000:00/0000:00:14.4", "0", "00:00:00:00:00:00"},
		"virtual": {"", "0", "00:00:5e:00:53:04"},
	} {
		dir, device := filepath.Join(sys, "net", name), filepath.Join(sys, "devices", adapter.device)
		err := errors.Join(os.MkdirAll(dir, 0o755), os.MkdirAll(device, 0o755),
			os.WriteFile(dir+"/addr_assign_type", []byte(adapter.assigned+"\n"), 0o644), os.WriteFile(dir+"/address", []byte(adapter.address+"\n"), 0o644))
		if err == nil && adapter.device != "" {
			err = os.Symlink(device, dir+"/device")
		}
		if err != nil {
			t.Fatal(err)
		}
	}
	if got, want := builtInAdapters(sys+"/net"), hashOfFile(sys+"/net/eno1/address"); want == "" || !slices.Equal(got, []string{want}) {
		t.Errorf("got %v, want only %s", got, want)
	}
}

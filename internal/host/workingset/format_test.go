package workingset

import (
	"bytes"
	"encoding/hex"
	"os"
	"path/filepath"
	"reflect"
	"runtime"
	"slices"
	"strings"
	"testing"
)

func sampleParts() []part {
	return []part{
		{kind: kindMemory, memory: memory{pid: 41, started: 900, want: spans{{1 << 34, 1<<34 + 7}}}},
		{kind: kindFiles, folder: "/home/a b", files: []file{
			{name: "notes-1\n\xff", inode: 900, birth: 7, want: spans{{0, 3}, {10, 11}}},
			{name: "notes-2", inode: 12, birth: 65000, want: spans{{5, 6}}},
		}},
		{kind: kindInodes, folder: "/home"},
	}
}

func snapshotOf(parts ...part) *Snapshot {
	s := &Snapshot{boot: "boot", pageSize: 4096, processes: 1}
	s.skipped.add(denied, 8192, "/root")
	for _, p := range parts {
		s.add(p.encode(), p)
	}
	return s
}

func TestSavedSnapshotLoadsUnchangedAndIsPrivate(t *testing.T) {
	path := filepath.Join(t.TempDir(), "snapshot")
	if err := os.WriteFile(path, []byte("older"), 0o644); err != nil {
		t.Fatal(err)
	}
	saved := snapshotOf(sampleParts()...)
	if err := saved.Save(path); err != nil {
		t.Fatal(err)
	}
	loaded, err := Load(path)
	if err != nil {
		t.Fatal(err)
	}
	if !reflect.DeepEqual(loaded.Summary(), saved.Summary()) {
		t.Errorf("got %+v, want %+v", loaded.Summary(), saved.Summary())
	}
	for i, want := range sampleParts() {
		if got := loaded.part(i); !reflect.DeepEqual(got, want) {
			t.Errorf("got %+v, want %+v", got, want)
		}
	}
	if info, _ := os.Stat(path); runtime.GOOS != "windows" && info.Mode() != 0o600 {
		t.Errorf("mode is %v", info.Mode())
	}
}

// A snapshot that is on disk during an upgrade must still load.
func TestVersion1StillLoads(t *testing.T) {
	stored, _ := hex.DecodeString("7375626c657420736e617073686f740a00000001006b0094ff04626f6f748020010119746869732075736572206d6179206e6f742072656164206974052f726f6f740180400c0229840700018080808040072901092f686f6d652f61206200096e6f7465732d310aff880e070200030701060132ef0de8fb030105010704052f686f6d65010000ffff047c9edc")
	s, err := Decode(bytes.NewReader(stored))
	if err != nil {
		t.Fatal(err)
	}
	for i, want := range sampleParts() {
		if got := s.part(i); !reflect.DeepEqual(got, want) {
			t.Errorf("got %+v, want %+v", got, want)
		}
	}
}

func TestLoadSaysWhatIsWrong(t *testing.T) {
	good := seal(snapshotOf(sampleParts()...).body())
	newer := slices.Clone(good)
	newer[len(magic)+3]++
	with := func(p part) []byte { return seal(snapshotOf(p).body()) }
	named := func(name string, want spans) []byte {
		return with(part{kind: kindFiles, folder: "/a", files: []file{{name: name, want: want}}})
	}
	for name, c := range map[string]struct {
		data []byte
		want string
	}{
		"empty":           {nil, "not a sublet snapshot"},
		"text":            {[]byte("machine,start,end\nlab-1,1,2\n"), "not a sublet snapshot"},
		"newer":           {newer, "newer sublet (format 2"},
		"cut short":       {good[:len(good)-5], "damaged (the checksum"},
		"bomb":            {seal(make([]byte, maxBody+1)), "limit of 64 MiB"},
		"relative folder": {with(part{kind: kindListing, folder: "a"}), "record 1: bad folder"},
		"path as a name":  {named("../b", spans{{0, 1}}), "bad name"},
		"no pages":        {named("b", nil), "bad range of pages"},
		"absurd size":     {named("b", spans{{0, maxPage}}), "bad total size"},
		"process zero":    {with(part{kind: kindMemory, memory: memory{want: spans{{0, 1}}}}), "bad stretch of memory"},
	} {
		path := filepath.Join(t.TempDir(), "snapshot")
		if err := os.WriteFile(path, c.data, 0o600); err != nil {
			t.Fatal(err)
		}
		if _, err := Load(path); err == nil || !strings.Contains(err.Error(), c.want) || !strings.Contains(err.Error(), path) {
			t.Errorf("%s: got %v, want the path and %q", name, err, c.want)
		}
	}
}

func TestAnyFlippedBitOrLostTailIsNoticed(t *testing.T) {
	good := seal(snapshotOf(sampleParts()...).body())
	for bit := range 8 * len(good) {
		bad := slices.Clone(good)
		bad[bit/8] ^= 1 << (bit % 8)
		for _, data := range [][]byte{bad, good[:bit/8]} {
			if _, err := Decode(bytes.NewReader(data)); err == nil {
				t.Fatalf("damage at bit %d went unnoticed", bit)
			}
		}
	}
}

// FuzzParse offers its input as a file and, to get past the checksum, as a body.
func FuzzParse(f *testing.F) {
	body := snapshotOf(sampleParts()...).body()
	f.Add(body)
	f.Add(seal(body))
	f.Fuzz(func(t *testing.T, data []byte) {
		s, err := Decode(bytes.NewReader(data))
		if err != nil {
			s, err = parseBody(data)
		}
		if err != nil {
			return
		}
		again, err := parseBody(s.body())
		if err != nil || s.Summary().ResidentBytes < 0 || !reflect.DeepEqual(again.Summary(), s.Summary()) {
			t.Fatalf("%+v does not survive saving: %v", s.Summary(), err)
		}
		for i := range s.records {
			if p, err := decodePart(s.part(i).encode()); err != nil || !reflect.DeepEqual(p, s.part(i)) {
				t.Fatalf("%+v does not survive encoding: %v", s.part(i), err)
			}
		}
	})
}

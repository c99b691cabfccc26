package format

import (
	"bytes"
	"encoding/binary"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"pgregory.net/rapid"

	"sublet/internal/format/table"
	"sublet/test/testenv"
)

func july(day, hour, second int) time.Time {
	return time.Date(2025, 7, day, hour, 0, second, 0, time.UTC)
}

// officeWeek has one of each way in which a session can end.
func officeWeek() (w testenv.Wtmp) {
	w.Boot(july(1, 8, 0))
	w.Login("tty1", "gdm", july(1, 8, 5))
	w.Login("tty2", "someone", july(1, 9, 10))
	w.Logout("tty2", july(1, 12, 20))
	w.Login("tty2", "someone", july(1, 13, 0))
	w.Login("pts/0", "other", july(1, 14, 0))
	w.Shutdown(july(1, 17, 30))
	w.Boot(july(2, 8, 0))
	w.Login("tty2", "someone", july(2, 9, 0))
	w.Boot(july(3, 8, 40))
	w.Login("tty2", "someone", july(3, 9, 0))
	w.Login("tty2", "someone", july(3, 15, 0))
	w.Logout("tty2", july(7, 9, 0))
	return w
}

const (
	officePresences = `
pc 07-01 09:00:10 07-01 12:00:20
pc 07-01 13:00:00 07-01 17:00:30
pc 07-02 09:00:00 07-02 09:01:00
pc 07-03 09:00:00 07-03 09:01:00
pc 07-03 15:00:00 07-03 15:01:00`
	officeGaps = `
pc 07-01 17:00:30 07-02 08:00:00
pc 07-02 09:01:00 07-03 08:00:40
pc 07-03 09:01:00 07-03 15:00:00
pc 07-03 15:01:00 07-07 09:00:00`
)

func TestACrashAMissingLogOutAndALongSessionMakeGaps(t *testing.T) {
	var wide []byte
	for record := range slices.Chunk(officeWeek(), 384) {
		wide = binary.LittleEndian.AppendUint32(slices.Concat(wide, record[:336], make([]byte, 8)), binary.LittleEndian.Uint32(record[340:]))
		wide = append(wide, make([]byte, 52)...)
	}
	for _, content := range []string{string(officeWeek()), string(wide), gzipped(string(officeWeek()))} {
		expectRead(t, content, table.Options{Machine: "pc"}, officePresences, officeGaps,
			"1 row skipped: log-ons of services, which are not people (first at f:2)", "2 rows read as a minute's presence", "more than 12 h")
	}
}

func TestADamagedWtmpIsNotReadInSilence(t *testing.T) {
	whole := string(officeWeek())
	expectRead(t, whole+"\x07\x00", table.Options{Machine: "pc"}, officePresences, officeGaps, "cut short")
	expectRefusal(t, whole+strings.Repeat("x", 384), table.Options{}, "f: record 14: it is damaged; keep the records before it with `head -c 4992`")
	expectRefusal(t, strings.TrimSuffix(gzipped(strings.Repeat(whole, 20)), "\x00"), table.Options{}, "cut short")
}

func TestRecordsThatUtmpdumpWritesAreRead(t *testing.T) {
	testenv.Need(t, "utmpdump")
	undump := exec.Command("utmpdump", "-r")
	undump.Stdin = strings.NewReader(
		"[7] [01319] [ts/0] [someone ] [pts/0       ] [192.0.2.1           ] [192.0.2.1      ] [2025-07-01T09:00:10,919811+00:00]\n" +
			"[8] [01319] [    ] [        ] [pts/0       ] [                    ] [0.0.0.0        ] [2025-07-01T10:00:20,747214+00:00]\n")
	records, err := undump.Output()
	if err != nil {
		t.Fatal(err)
	}
	expectRead(t, string(records), table.Options{}, "unnamed 07-01 09:00:10 07-01 10:00:20", "")
}

func drawWtmp(t *rapid.T) (w testenv.Wtmp) {
	at := july(1, 0, 0)
	w.Boot(at)
	w.Login("tty9", "someone", at.Add(time.Second))
	for range rapid.IntRange(0, 25).Draw(t, "records") {
		at = at.Add(time.Duration(rapid.IntRange(2, 30_000).Draw(t, "seconds")) * time.Second)
		terminal := rapid.SampledFrom([]string{"tty1", "pts/0", ":0"}).Draw(t, "terminal")
		switch choice := rapid.IntRange(0, 9).Draw(t, "kind"); {
		case choice < 4:
			w.Login(terminal, rapid.SampledFrom([]string{"someone", "other", "lightdm"}).Draw(t, "account"), at)
		case choice < 8:
			w.Logout(terminal, at)
		case choice == 8:
			w.Shutdown(at)
			fallthrough
		default:
			at = at.Add(2 * time.Minute)
			w.Boot(at)
		}
	}
	w.Boot(at.Add(time.Hour))
	return w
}

func TestTheRealLastGivesTheSameAsItsWtmp(t *testing.T) {
	testenv.Need(t, "last")
	if version, _ := exec.Command("last", "--version").Output(); !bytes.Contains(version, []byte("util-linux")) {
		t.Skip("this last is not util-linux's")
	}
	if built, _ := exec.Command("uname", "-m").Output(); !bytes.HasPrefix(built, []byte("x86_64")) {
		t.Skip("this last reads another size of record")
	}
	options, path := table.Options{Zone: testenv.Zone(t, "America/New_York")}, filepath.Join(t.TempDir(), "wtmp")
	forms := []string{"-F", "--time-format iso", "-x -F", "-F -a -w", "-x -R --time-format iso"}
	rapid.Check(t, func(t *rapid.T) {
		records := drawWtmp(t)
		want, err := understand(string(records), options)
		if err != nil || os.WriteFile(path, records, 0o600) != nil {
			t.Fatal(err)
		}
		last := exec.Command("last", append(strings.Fields(rapid.SampledFrom(forms).Draw(t, "form")), "-f", path)...)
		last.Env = []string{"TZ=America/New_York"}
		text, _ := last.Output()
		if got, err := understand(string(text), options); err != nil || got.presences != want.presences || got.gaps != want.gaps {
			t.Fatalf("%s\ngives %v\n%s\nand its wtmp\n%s", text, err, got, want)
		}
	})
}

func FuzzWtmp(f *testing.F) { fuzzPresence(f, "wtmp", string(officeWeek()[:5*384])) }

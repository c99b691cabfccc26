package format

import (
	"strings"
	"testing"
	"time"

	"sublet/internal/format/fileio"
	"sublet/internal/format/table"
	"sublet/test/testenv"
)

const (
	lastShort = `someone  tty2         tty2             Thu Jan  2 09:00   still logged in
reboot   system boot  6.1.0            Thu Jan  2 08:00   still running
someone  pts/0        192.0.2.1        Tue Dec 31 23:30 - 00:45  (01:15)
someone  pts/0        192.0.2.1        Tue Dec 31 10:00 - 10:00  (00:00)
gdm      tty1         tty1             Tue Dec 31 08:01 - crash (1+23:59)

wtmp begins Sun Jun  2 10:57:06 2024
`
	lastMacOS = `root      console                   Thu Jan  2 17:00 - shutdown  (00:00)
someone   console                   Thu Jan  2 09:00 - 17:00  (08:00)
reboot    ~                         Thu Jan  2 08:00
shutdown  ~                         Wed Jan  1 18:00
someone   ttys000                   Tue Dec 31 09:00 - 09:30  (00:30)

wtmp begins Fri Jun 21 15:54
`
)

func TestTheClosingLineAndTheWeekdaysGiveTheYears(t *testing.T) {
	for _, text := range []string{lastShort, "$ last\r\n" + strings.ReplaceAll(lastShort, "\n", "\r\n")} {
		expectRead(t, text, table.Options{Zone: time.UTC, Machine: "pc"},
			"pc 12-31 10:00:00 12-31 10:01:00\npc 12-31 23:30:00 01-01 00:45:00\npc 01-02 09:00:00 01-02 09:01:00", "", "read as in 2024")
	}
	expectRefusal(t, lastShort, table.Options{}, "--tz")
	expectRefusal(t, strings.Replace(lastShort, "Tue Dec 31 23:30", "Di Dez 31 23:30", 1), table.Options{Zone: time.UTC}, "f:3: this is not a line of last's output")
}

func TestMacOSNeedsAYearThatFitsItsWeekdays(t *testing.T) {
	expectRefusal(t, lastMacOS, table.Options{Zone: time.UTC}, "--year")
	expectRefusal(t, lastMacOS, table.Options{Zone: time.UTC, Year: 2023}, "do not fit --year 2023; they fit 2014, 2020, 2025, 2031")
	for _, text := range []string{lastMacOS, strings.NewReplacer("Jan  2", " 2 Jan", "Dec 31", "31 Dec").Replace(lastMacOS)} {
		expectRead(t, text, table.Options{Zone: time.UTC, Year: 2025, Machine: "pc"},
			"pc 12-31 09:00:00 12-31 09:30:00\npc 01-02 09:00:00 01-02 17:01:00", "pc 01-01 18:00:00 01-02 08:00:00")
	}
}

func TestASessionsLengthSettlesARepeatedHour(t *testing.T) {
	options := table.Options{Zone: testenv.Zone(t, "Europe/Lisbon"), Year: 2025}
	for _, line := range []string{
		"someone tty1 Sun Oct 26 00:30 - 01:30 (02:00)",
		"someone tty1 Sun Oct 26 00:30:00 2025 - Sun Oct 26 01:30:00 2025 (02:00)",
	} {
		in, err := Open(fileio.Source{Name: "f", Reader: strings.NewReader(line)}, options, TraceFile)
		if err != nil {
			t.Fatal(err)
		}
		if file, err := in.Spans(); err != nil || file.Spans["unnamed"].Duration() != 2*time.Hour {
			t.Errorf("%s: got %v, %v", line, file.Spans, err)
		}
	}
	expectRefusal(t, "someone tty1 Sun Oct 26 01:30 - 03:30 (02:00)", options, "--repeated-hour")
}

func FuzzLast(f *testing.F) {
	fuzzPresence(f, "last", lastShort, lastMacOS, "a :0 Tue Jul  1 09:00:10 2025 - down (1+02:00)\nreboot x 2025-07-01T08:00:00+01:00 - 2025-07-02T11:00:30+01:00 (-00:58)\n")
}

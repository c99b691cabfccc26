package format

import (
	"archive/zip"
	"database/sql"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"sublet/internal/format/fileio"
	"sublet/internal/format/table"
	"sublet/test/testenv"
)

var onePC = table.Options{Zone: time.UTC, Machine: "pc"}

func julyAt(day, hour, minute int) time.Time {
	return time.Date(2025, 7, day, hour, minute, 0, 0, time.UTC)
}

const (
	threeDays     = "pc 07-01 08:00:00 07-01 12:00:00\npc 07-02 08:00:00 07-02 08:01:00\npc 07-03 08:00:00 07-03 12:00:00"
	threeDaysGaps = "pc 07-01 12:05:00 07-02 08:00:00\npc 07-02 08:01:00 07-03 08:00:00"
)

func TestABootBeforeTheClockWasSetLosesNoGap(t *testing.T) {
	for _, boot := range []time.Time{time.Unix(7, 0).UTC(), time.Date(2024, 2, 26, 10, 0, 0, 0, time.UTC)} {
		var records testenv.Wtmp
		for day := 1; day <= 3; day++ {
			records.Boot(boot)
			if records.Login("tty2", "someone", julyAt(day, 8, 0)); day != 2 {
				records.Logout("tty2", julyAt(day, 12, 0))
				records.Shutdown(julyAt(day, 12, 5))
			}
		}
		expectRead(t, string(records), onePC, threeDays, threeDaysGaps)

		listed := strings.ReplaceAll(`someone tty2 Thu Jul  3 08:00:00 2025 - Thu Jul  3 12:00:00 2025 (04:00)
reboot system boot 6.1 BOOT - Thu Jul  3 12:05:00 2025 (493+02:05)
someone tty2 Wed Jul  2 08:00:00 2025 - crash (-491+22:00)
reboot system boot 6.1 BOOT - Thu Jul  3 12:05:00 2025 (493+02:05)
someone tty2 Tue Jul  1 08:00:00 2025 - Tue Jul  1 12:00:00 2025 (04:00)
reboot system boot 6.1 BOOT - Tue Jul  1 12:05:00 2025 (491+02:05)`, "BOOT", boot.Format(time.ANSIC))
		expectRead(t, listed, onePC, threeDays, threeDaysGaps)
		oldestFirst := strings.Split(listed, "\n")
		slices.Reverse(oldestFirst)
		expectRead(t, strings.Join(oldestFirst, "\n"), onePC, threeDays, threeDaysGaps)
	}
	expectRead(t, `someone tty2 Thu Jul  3 08:00 - 12:00 (04:00)
reboot system boot 6.1 Thu Jan  1 00:00 still running
someone tty2 Wed Jul  2 08:00 - crash (-20271+08:00)
reboot system boot 6.1 Thu Jan  1 00:00 still running
someone tty2 Tue Jul  1 08:00 - 12:00 (04:00)
reboot system boot 6.1 Thu Jan  1 00:00 - 12:05 (20270+12:05)`, table.Options{Zone: time.UTC, Machine: "pc", Year: 2025}, threeDays, threeDaysGaps)
}

func TestEachSystemsLastIsRead(t *testing.T) {
	const day = "pc 07-01 08:00:00 07-01 12:00:00"
	for system, c := range map[string]struct{ text, presences, gaps string }{
		"wtmpdb, with a soft reboot": {`s-reboot system boot 6.12 Tue Jul  1 13:00:20 2025 - Tue Jul  1 20:00:00 2025 (06:59)
soft-reboot system boot 6.12 Tue Jul  1 13:00:10 2025 - Tue Jul  1 13:00:15 2025 (00:00)
someone tty2 :0 Tue Jul  1 08:00:00 2025 - Tue Jul  1 12:00:00 2025 (04:00)`, day, "pc 07-01 13:00:15 07-01 13:00:20"},
		"wtmpdb, with open sessions": {`someone tty2 :0 Thu Jul  3 08:00:00 2025 - still logged in
reboot system boot 6.12 Thu Jul  3 07:00:00 2025 - still running
someone tty2 :0 Wed Jul  2 08:00:00 2025 - crash
reboot system boot 6.12 Wed Jul  2 07:00:00 2025 - crash

/var/log/wtmp.db begins Wed Jul  2 07:00:00 2025`, "pc 07-02 08:00:00 07-02 08:01:00\npc 07-03 08:00:00 07-03 08:01:00", "pc 07-02 08:01:00 07-03 07:00:00"},
		"an old util-linux, after the clock was set back": {`someone tty1 Tue Jul  1 08:00:00 2025 - Tue Jul  1 12:00:00 2025 (04:00)
reboot system boot 3.10 Tue Jul  1 14:20:00 2025 - Tue Jul  1 12:05:00 2025 (-2:-15)`, day, "pc 07-01 12:05:00 07-01 14:20:00"},
		"FreeBSD": {`someone ttyv0 Wed Jul  2 08:00 - 12:00 (04:00)
new time Wed Jul  2 07:01
old time Wed Jul  2 07:00
boot time Wed Jul  2 07:00
shutdown time Tue Jul  1 20:00
someone ttyv0 Tue Jul  1 08:00 - 12:00 (14400)

utx.log begins Tue Jul  1 07:00:00 CEST 2025`, day + "\npc 07-02 08:00:00 07-02 12:00:00", "pc 07-01 20:00:00 07-02 07:00:00"},
		"macOS": {"someone console Tue Jul  1 08:00 - 12:00 (04:00)\nreboot time Tue Jul  1 07:00\n\nwtmp begins Tue Jul  1 07:00:00 +03 2025", day, ""},
	} {
		t.Run(system, func(t *testing.T) { expectRead(t, c.text, onePC, c.presences, c.gaps) })
	}
}

// wtmpdbOf makes a database with wtmpdb's table. A test under qemu has the real program write one.
func wtmpdbOf(tb testing.TB) string {
	const bootRow, loginRow = 1, 3
	path := filepath.Join(tb.TempDir(), "wtmp.db")
	db, err := sql.Open("sqlite", path)
	if err != nil {
		tb.Fatal(err)
	}
	script := "CREATE TABLE wtmp(ID INTEGER PRIMARY KEY, Type INTEGER, User TEXT, Login INTEGER, Logout INTEGER, TTY TEXT, RemoteHost TEXT, Service TEXT);"
	add := func(kind int, user, service string, from, to time.Time) {
		script += fmt.Sprintf("INSERT INTO wtmp VALUES(NULL, %d, '%s', %d, nullif(%d, 0), 'tty2', NULL, '%s');", kind, user, from.UnixMicro(), max(0, to.UnixMicro()), service)
	}
	add(bootRow, "reboot", "", time.Unix(9, 0), julyAt(1, 12, 5))
	add(loginRow, "someone", "login", julyAt(1, 8, 0), julyAt(1, 12, 0))
	add(bootRow, "reboot", "", time.Unix(9, 0), time.Time{})
	add(loginRow, "someone", "login", julyAt(2, 8, 0), time.Time{})
	add(bootRow, "soft-reboot", "", julyAt(3, 8, 0), time.Time{})
	add(loginRow, "someone", "login", julyAt(3, 8, 0), julyAt(3, 12, 0))
	add(loginRow, "someone", "cron", julyAt(3, 14, 0), julyAt(3, 15, 0))
	add(loginRow, "Debian-gdm", "gdm", julyAt(3, 16, 0), julyAt(3, 17, 0))
	if _, err := db.Exec(script); err != nil || db.Close() != nil {
		tb.Fatal(err)
	}
	content, _ := os.ReadFile(path)
	return string(content)
}

func TestWtmpdbsDatabaseIsRead(t *testing.T) {
	for _, content := range []string{wtmpdbOf(t), gzipped(wtmpdbOf(t))} {
		expectRead(t, content, onePC, threeDays, threeDaysGaps, "2 rows skipped: log-ons of services")
	}
}

func FuzzWtmpdb(f *testing.F) { fuzzPresence(f, "wtmpdb", wtmpdbOf(f)) }

func TestASessionMayBeOpenOrPassMidnight(t *testing.T) {
	for _, word := range []string{"Active", "still logged in", "noch angemeldet", "(open)", "0000-00-00 00:00:00", "9999-12-31 23:59"} {
		expectRead(t, "User,PC,Login,Logout\nu,a,2025-07-01 08:00,"+word+"\nu,a,2025-07-01 10:00,2025-07-01 11:00\n", onePC,
			"a 07-01 08:00:00 07-01 08:01:00\na 07-01 10:00:00 07-01 11:00:00", "a 07-01 08:01:00 07-01 10:00:00", "no log-out")
	}
	expectRefusal(t, header+"a,2025-07-01 08:00,noon\n", onePC, `"noon" is not a time`)
	for _, columns := range []string{"PC,Date,Login,Logout", "PC,Start Date,Start Time,End Time"} {
		expectRead(t, columns+"\na,31/07/2025,10:45 PM,1:15 AM\n", onePC, "a 07-31 22:45:00 08-01 01:15:00", "", "pass midnight")
		expectRead(t, columns+"\na,31/07/2025,22:45,24:00\n", onePC, "a 07-31 22:45:00 08-01 00:00:00", "")
		expectRefusal(t, columns+"\na,31/07/2025,10:45,09:15\n", onePC, "is not after start")
	}
}

func TestAWorkbooksPartsMayStandAtItsRoot(t *testing.T) {
	content := workbookOf(t, false, sheetRows, "July")
	original, err := zip.NewReader(strings.NewReader(content), int64(len(content)))
	if err != nil {
		t.Fatal(err)
	}
	var moved strings.Builder
	archive := zip.NewWriter(&moved)
	for _, part := range original.File {
		from, _ := part.Open()
		xml, _ := io.ReadAll(from)
		to, _ := archive.Create(strings.TrimPrefix(part.Name, "xl/"))
		_, _ = io.WriteString(to, strings.NewReplacer(`"/xl/`, `"/`, `"xl/`, `"`).Replace(string(xml)))
	}
	_ = archive.Close()
	expectRead(t, moved.String(), onePC, "a 07-04 09:00:15 07-04 10:30:15", "")
}

func TestAPointAmongSemicolonsIsADoubtUntilTheFileSettlesIt(t *testing.T) {
	const semicolons = "machine;start;seconds\na;2025-07-01 08:00;1.800\n"
	expectRefusal(t, semicolons, onePC, `"1.800" could have thousands or decimals`)
	expectRefusal(t, "machine\tstart\tseconds\na\t31.07.2025 08:00\t1.800\n", onePC, "could have thousands")
	expectRead(t, semicolons+"a;2025-07-01 08:00;0,5\n", onePC, "a 07-01 08:00:00 07-01 08:30:00", "")
	expectRead(t, semicolons, table.Options{Zone: time.UTC, Decimal: table.DecimalComma}, "a 07-01 08:00:00 07-01 08:30:00", "")
	for _, settled := range []string{semicolons + "a;2025-07-01 08:00;0.5\n", strings.ReplaceAll(semicolons, ";", ",")} {
		expectRead(t, settled, onePC, "a 07-01 08:00:00 07-01 08:00:01", "")
	}
}

func TestARequestLogThatLacksAColumnIsNoOtherKindOfFile(t *testing.T) {
	for columns, want := range map[string]string{"arrival,duration_s": "an image column", "Arrival;Image": "a duration_s", "image,duration": "an arrival column"} {
		for _, kind := range []Kind{AnyKind, RequestLog} {
			if _, err := Open(fileio.Source{Name: "f", Reader: strings.NewReader(columns + "\n")}, table.Options{}, kind); err == nil || !strings.Contains(err.Error(), "a request log needs "+want) {
				t.Errorf("%s: %v", columns, err)
			}
		}
	}
}

func sacctJobs(text string) (summary string, err error) {
	in, err := Open(fileio.Source{Name: "f", Reader: strings.NewReader(text)}, table.Options{}, JobLog)
	if err != nil {
		return "", err
	}
	log, err := in.Jobs()
	for _, job := range log.Jobs {
		summary += fmt.Sprintf("%v/%.0f ", job.Run, job.MemoryKB)
	}
	return summary, err
}

func TestAStepBelongsToOneRunOfARepeatedID(t *testing.T) {
	rows := []string{
		"7|1751000000|1751000010|1751000070|REQUEUED|1|u|", "7.batch|1751000010|1751000010|1751000070|CANCELLED|1||500K",
		"7|1751000071|1751000100|1751000220|COMPLETED|1|u|", "7.batch|1751000100|1751000100|1751000220|COMPLETED|1||9000K",
		"7|1761000000|1761000000|1761000180|COMPLETED|1|v|", "7.0|1761000005|1761000005|1761000180|COMPLETED|1||70K",
	}
	for range 2 {
		if got, err := sacctJobs("JobID|Submit|Start|End|State|NCPUS|User|MaxRSS\n" + strings.Join(rows, "\n")); err != nil || got != "1m0s/500 2m0s/9000 3m0s/70 " {
			t.Errorf("got %q, %v", got, err)
		}
		slices.Reverse(rows)
	}
}

func TestAJobsNameMayHaveLineBreaks(t *testing.T) {
	for _, layout := range []string{"%[1]s|%[2]s|%[3]s\n", "%[1]s|%[3]s|%[2]s\n", "%[1]s|%[2]s|%[3]s|\n"} {
		for _, name := range []string{"one\ntwo", "one\n\ntwo | three\nfour\n", "\n42"} {
			text := fmt.Sprintf(layout, "JobID", "Submit|Start|End|State|NCPUS", "JobName")
			for id, name := range []string{"first", name, name} {
				text += fmt.Sprintf(layout, fmt.Sprint(id+1), "1751000000|1751000010|1751000070|COMPLETED|1", name)
			}
			if got, err := sacctJobs(text); err != nil || got != strings.Repeat("1m0s/-1 ", 3) {
				t.Errorf("%q: got %q, %v", text, got, err)
			}
			if _, err := sacctJobs(text + "4|17510"); err == nil || !strings.Contains(err.Error(), "cut short") {
				t.Errorf("%q and a torn row: %v", text, err)
			}
		}
	}
}

func TestASessionThatEndsBeforeItStartsLeavesAGap(t *testing.T) {
	var records testenv.Wtmp
	records.Login("tty2", "someone", julyAt(1, 9, 0))
	records.Logout("tty2", julyAt(1, 8, 30))
	records.Login("tty2", "someone", julyAt(1, 11, 0))
	records.Logout("tty2", julyAt(1, 12, 0))
	expectRead(t, string(records), onePC, "pc 07-01 09:00:00 07-01 09:01:00\npc 07-01 11:00:00 07-01 12:00:00", "pc 07-01 09:01:00 07-01 11:00:00")
}

func TestWholeSubmitTimesOfFiveDigitsAreSeconds(t *testing.T) {
	in, err := Open(fileio.Source{Name: "f", Reader: strings.NewReader("submit,run,procs\n36000,5,1\n36060,5,1\n")}, table.Options{}, JobLog)
	if err != nil {
		t.Fatal(err)
	}
	if log, err := in.Jobs(); err != nil || log.Jobs[1].Submit-log.Jobs[0].Submit != time.Minute {
		t.Errorf("got %+v, %v", log.Jobs, err)
	}
}

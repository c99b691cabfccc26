package format

import (
	"archive/zip"
	"bytes"
	"strings"
	"testing"
	"time"

	"github.com/xuri/excelize/v2"

	"sublet/internal/format/table"
	"sublet/test/testenv"
)

const stateChanges = `a,in-use,2025-07-01 09:00:00
b,available,2025-07-01 09:10:00
a,offline,2025-07-01 11:00:00
a,available,2025-07-01 10:00:00
a,restarted,2025-07-01 12:00:00
a,In Use,2025-07-01 13:00:00
a,restarted,2025-07-01 15:00:00
`

func TestEachStateLastsUntilTheNext(t *testing.T) {
	const presences = "a 07-01 09:00:00 07-01 10:00:00\na 07-01 13:00:00 07-01 13:01:00"
	const gaps = "a 07-01 11:00:00 07-01 12:00:00\na 07-01 13:01:00 07-01 15:00:00"
	utc := table.Options{Zone: time.UTC}
	expectRead(t, stateChanges, utc, presences, gaps, "no header", "nobody used are left out: 1 of 2")
	expectRead(t, "Computer,Status,Date Time\n"+stateChanges, utc, presences, gaps)
	expectRefusal(t, stateChanges+"a,asleep,2025-07-01 16:00:00\n", utc, `f:8: the state "asleep" is not known`)
}

func TestAnExportOfLogInsIsNotTakenAtItsWordAndATraceIs(t *testing.T) {
	const rows = "a,2025-07-01 09:00,,x\na,2025-07-02 09:00,2025-07-05 09:00,x\na,2025-07-06 09:00,2025-07-06 10:00,NT AUTHORITY\\SYSTEM\n"
	expectRead(t, "PC,Login,Logout,User\n"+rows, table.Options{Zone: time.UTC},
		"a 07-01 09:00:00 07-01 09:01:00\na 07-02 09:00:00 07-02 09:01:00", "a 07-01 09:01:00 07-02 09:00:00\na 07-02 09:01:00 07-05 09:00:00", "not people")
	expectRead(t, "machine,start,end,note\n"+rows, table.Options{Zone: time.UTC},
		"a 07-01 09:00:00 07-01 09:01:00\na 07-02 09:00:00 07-05 09:00:00\na 07-06 09:00:00 07-06 10:00:00", "a 07-01 09:01:00 07-02 09:00:00", "no log-out (first at f:2)")
}

func TestOtherSpellingsOfASessionReadTheSame(t *testing.T) {
	const want = "a 07-04 13:05:00 07-04 14:35:00"
	lisbon := testenv.Zone(t, "Europe/Lisbon")
	for _, start := range []string{
		"4 Jul 2025 13:05", `"July 4, 2025 1:05 PM"`, "04-Jul-25 13:05", "Fri Jul  4 13:05:00 2025", `"Fri, 04 Jul 2025 12:05:00 GMT"`,
		"20250704T120500Z", "2025.07.04 13.05", "1751630700", "1751630700000", "45842.54513889", "2025-07-04 1:05\u202fp.m.",
	} {
		expectRead(t, header+"a,"+start+",2025-07-04 14:35\n", table.Options{Zone: lisbon}, want, "")
	}
	for content, columns := range map[string]map[string]string{
		"host;start;Duration (min)\na;2025-07-04 13:05;90,0\n":                        nil,
		"From,1 July,To,31 July\n" + header + "a,2025-07-04 13:05,2025-07-04 14:35\n": nil,
		"host;start;duration\na;2025-07-04 13:05;1:30:00\n":                           nil,
		"PC,Date,Start time,End time\na,2025-07-04,13:05,14:35\n":                     nil,
		"PC,Start (UTC),End (UTC)\na,2025-07-04 12:05,2025-07-04 13:35\n":             nil,
		header + "a,2025-07-04 13:05,2025-07-04 14:35\n\ufeff" + header:               nil,
		"Platz;Von;Dauer\na;2025-07-04 13:05;1,5\n":                                   {"machine": "platz", "start": "Von", "hours": "3"},
		"Seats, July\nno,in,seat,out\n7,2025-07-04 13:05,a,2025-07-04 14:35,extra\n":  {"machine": "3", "start": "2", "end": "4"},
	} {
		expectRead(t, content, table.Options{Zone: lisbon, Columns: columns}, want, "")
	}
}

func TestADoubtIsSettledByEvidenceOrByAFlag(t *testing.T) {
	const doubtful = header + "a,03/04/2025 09:00,03/04/2025 10:00\n"
	utc := table.Options{Zone: time.UTC}
	expectRefusal(t, doubtful, utc, `f:2: start "03/04/2025 09:00" does not say which is the day and which the month, and no other date does; say which with --date-order`)
	expectRead(t, doubtful, table.Options{Zone: time.UTC, Dates: table.MonthFirst}, "a 03-04 09:00:00 03-04 10:00:00", "")
	late := doubtful + strings.Repeat(doubtful[len(header):], 5000) + "a,13/04/2025 09:00,13/04/2025 10:00\n"
	expectRead(t, late, utc, "a 04-03 09:00:00 04-03 10:00:00\na 04-13 09:00:00 04-13 10:00:00", "", `day first, as "13/04/2025 09:00" in line 5003`)
	expectRefusal(t, late+"a,04/14/2025 09:00,04/14/2025 10:00\n", utc, `f:5004: start "04/14/2025 09:00" is not a date in the order dmy`)
	expectRefusal(t, "pc,start,duration\na,2025-07-04 09:00,90\n", utc, "--columns minutes=3")
	expectRefusal(t, "seat,start,end\n", utc, "--columns machine=HEADER")
	expectRefusal(t, clean, table.Options{Columns: map[string]string{"mashine": "1"}}, `--columns names "mashine"`)
	expectRefusal(t, clean, table.Options{Columns: map[string]string{"machine": "seat"}}, `there is no column "seat"`)
}

func TestNumbersWithCommasAndMarksForThousands(t *testing.T) {
	const refused = -1
	for _, c := range []struct {
		text string
		mark table.DecimalMark
		want float64
	}{
		{"1,5", "", 1.5}, {"0,125", "", 0.125}, {"1.234", "", 1.234}, {"1.234", table.DecimalComma, 1234},
		{"1,234", "", refused}, {"1,234", table.DecimalPoint, 1234}, {"1,234", table.DecimalComma, 1.234},
		{"1,234.5", "", 1234.5}, {"1.234,5", "", 1234.5}, {"1 234,5", "", 1234.5}, {"1,234,567", "", 1234567}, {"1,234.567", "", 1234.567},
		{"1,2,3", "", refused}, {"NaN", "", refused}, {"0x10", "", refused},
	} {
		got, err := (&table.Input{Options: table.Options{Decimal: c.mark}}).Number(c.text)
		if (err != nil) != (c.want == refused) || err == nil && got != c.want {
			t.Errorf("%q with %q: got %v, %v", c.text, c.mark, got, err)
		}
	}
}

// workbookOf is written by another program. It has a cover sheet, and then the rows on each of the named sheets.
func workbookOf(tb testing.TB, from1904 bool, rows [][]any, sheets ...string) string {
	book := excelize.NewFile()
	must := func(err error) {
		if err != nil {
			tb.Fatal(err)
		}
	}
	must(book.SetWorkbookProps(&excelize.WorkbookPropsOptions{Date1904: &from1904}))
	must(book.SetCellStr("Sheet1", "A1", "A report"))
	for _, sheet := range sheets {
		_, err := book.NewSheet(sheet)
		must(err)
		for i, row := range rows {
			must(book.SetSheetRow(sheet, "B"+string(rune('3'+i)), &row))
		}
	}
	packed, err := book.WriteToBuffer()
	must(err)
	return packed.String()
}

var sheetRows = [][]any{{"Use in July"}, {"Computer", "Start", "Duration"}, {"a", july(4, 9, 15), 90 * time.Minute}}

func TestAWorkbooksValuesAreReadAndNotTheirLooks(t *testing.T) {
	const want = "a 07-04 09:00:15 07-04 10:30:15"
	for _, from1904 := range []bool{false, true} {
		expectRead(t, workbookOf(t, from1904, sheetRows, "July"), table.Options{Zone: time.UTC}, want, "", `Only the sheet "July"`, "above the table (first at f:3)")
	}
	two := workbookOf(t, false, sheetRows, "July", "Copy")
	expectRefusal(t, two, table.Options{Zone: time.UTC}, "--sheet")
	expectRead(t, two, table.Options{Zone: time.UTC, Sheet: "copy"}, want, "")
}

func TestAWorkbookThatUnpacksToTooMuchIsRefusedUnread(t *testing.T) {
	var packed bytes.Buffer
	archive := zip.NewWriter(&packed)
	if _, err := archive.CreateRaw(&zip.FileHeader{Name: "xl/worksheets/sheet1.xml", UncompressedSize64: 1 << 40}); err != nil || archive.Close() != nil {
		t.Fatal(err)
	}
	expectRefusal(t, packed.String(), table.Options{}, "unpacks to more than 512 MiB")
}

func FuzzStates(f *testing.F) {
	fuzzPresence(f, "states", stateChanges, "when;event\n13/7/25 9:00 PM;login\n")
}

func FuzzSessions(f *testing.F) {
	fuzzPresence(f, "sessions", "PC;Date;Login;minutes;user\na;3.4.2025;9:00;1,5;x\na;13.4.2025;9:00;;y\n", header+"a,4 Jul 2025 1:05 PM,45843.5\n")
}

// FuzzWorkbook changes a sheet's XML, since a changed archive only fails its checksum.
func FuzzWorkbook(f *testing.F) {
	const sheet = "xl/worksheets/sheet2.xml"
	content := workbookOf(f, false, sheetRows, "July")
	original, err := zip.NewReader(strings.NewReader(content), int64(len(content)))
	if err != nil {
		f.Fatal(err)
	}
	f.Add(`<worksheet><sheetData><row r="4"><c r="B4" t="s"><v>2</v></c><c t="s"><v>3</v></c><c t="inlineStr"><is><t>end</t></is></c></row>` +
		`<row><c r="B5"><v>7</v></c><c s="1"><v>45842.5</v></c><c s="1"><v>45842.6</v></c></row></sheetData></worksheet>`)
	f.Fuzz(func(t *testing.T, xml string) {
		var packed strings.Builder
		archive := zip.NewWriter(&packed)
		for _, part := range original.File {
			if part.Name != sheet {
				_ = archive.Copy(part)
			}
		}
		w, _ := archive.CreateHeader(&zip.FileHeader{Name: sheet})
		_, _ = w.Write([]byte(xml))
		_ = archive.Close()
		if _, err := understand(packed.String(), table.Options{Zone: time.UTC}); err != nil && !strings.HasPrefix(err.Error(), "f") {
			t.Errorf("the error does not name the file: %v", err)
		}
	})
}

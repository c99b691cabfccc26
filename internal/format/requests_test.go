package format

import (
	"bytes"
	"slices"
	"strings"
	"testing"
	"time"

	"sublet/internal/format/fileio"
	"sublet/internal/format/requestlog"
	"sublet/internal/format/table"
	"sublet/internal/model/preload"
)

const (
	requestsHeader = "arrival,image,duration_s\n"
	statesHeader   = "machine,state,image\n"
	classesHeader  = "start,image,machines,duration_s\n"
	atNine         = "2025-03-03T09:00:00Z"
)

func labSource(text string) fileio.Source {
	return fileio.Source{Name: "lab.csv", Reader: strings.NewReader(text)}
}

func requestsIn(source fileio.Source, zone *time.Location) ([]preload.Request, error) {
	in, err := Open(source, table.Options{Format: "requests", Zone: zone}, RequestLog)
	if err != nil {
		return nil, err
	}
	return in.Requests()
}

func TestRequestsAreSortedAndKeepTheirRows(t *testing.T) {
	got, err := requestsIn(labSource("Image;Arrival;Duration (s)\nb;2025-03-03 09:00:05;1.5\n\n'=a;2025-03-03T10:00:00+01:00;0\n"), time.UTC)
	if err != nil || len(got) != 2 || got[0].Image != "=a" || got[0].Row != 2 || got[0].Arrival.Hour() != 10 || got[1].Duration != 1500*time.Millisecond {
		t.Errorf("got %+v, %v", got, err)
	}
}

func TestAStateNeedsOnlyTheCellsThatItUses(t *testing.T) {
	got, err := requestlog.ReadMachineStates(labSource("machine,state,image,until\nd1,Empty\n,,,\nd2,loading,cad,"+atNine+"\nd3,held,,\n"), nil)
	want := []preload.Machine{
		{Name: "d1", State: preload.Empty},
		{Name: "d2", State: preload.Loading, Image: "cad", Until: time.Date(2025, 3, 3, 9, 0, 0, 0, time.UTC)},
		{Name: "d3", State: preload.Held},
	}
	if err != nil || !slices.Equal(got, want) {
		t.Errorf("got %+v, %v", got, err)
	}
}

// readLabFile reads a file with the reader that its header calls for.
func readLabFile(text string) (err error) {
	switch {
	case strings.HasPrefix(text, "machine"):
		_, err = requestlog.ReadMachineStates(labSource(text), nil)
	case strings.HasPrefix(text, "start"):
		_, err = requestlog.ReadImageReservations(labSource(text), nil)
	case strings.HasPrefix(text, "image"):
		_, err = requestlog.ReadLoadTimes(labSource(text))
	default:
		_, err = requestsIn(labSource(text), nil)
	}
	return err
}

var badLabFiles = map[string]string{
	requestsHeader:                                    "lab.csv: there are no rows",
	requestsHeader + atNine + ",a,-1":                 `lab.csv:2: duration_s "-1" is negative`,
	requestsHeader + atNine + ",a,NaN":                "not a number",
	requestsHeader + atNine + `,a,"1,234"`:            "--decimal",
	requestsHeader + atNine + ",a,1e99":               "more than ten years",
	requestsHeader + atNine + ",,1":                   "the row has no image",
	requestsHeader + atNine + ",a\x1b,1":              "control character",
	requestsHeader + "2025-03-03 09:00,a,1":           "has no UTC offset",
	requestsHeader + atNine + ",a,1\n1975-03-03Z,a,1": "the limit is 30 years",
	statesHeader + "d1,asleep,":                       `lab.csv:2: "asleep" is not a state`,
	statesHeader + "d1,ready,":                        "the row has no image",
	statesHeader + "d1,empty,a":                       "the row has an image",
	statesHeader + ",empty,":                          "the row has no machine",
	statesHeader + "d1,empty\nd1,held":                `lab.csv:3: the machine "d1" already has a state`,
	statesHeader + "d1,\"empty":                       "lab.csv:2: extraneous or missing",
	classesHeader + atNine + ",a,0,60":                "not a whole number from 1",
	"image,load_time_s\na,1\na,2":                     "already has a load time",
}

func TestABadLabFileNamesThePlaceAndCause(t *testing.T) {
	for text, want := range badLabFiles {
		if err := readLabFile(text); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%q: got %v, want %q", text, err, want)
		}
	}
}

func FuzzLabFiles(f *testing.F) {
	for text := range badLabFiles {
		f.Add(text)
	}
	f.Fuzz(func(t *testing.T, text string) {
		if err := readLabFile(text); err != nil && !strings.HasPrefix(err.Error(), "lab.csv:") {
			t.Errorf("the error does not name the file: %v", err)
		}
	})
}

func FuzzRequestsComeBackAsWritten(f *testing.F) {
	f.Add(requestsHeader + atNine + ",\"=a,b\",0.25\n2025-03-03T08:00:00.5-02:00,c,1e3\n")
	f.Fuzz(func(t *testing.T, text string) {
		first, err := requestsIn(labSource(text), time.UTC)
		if err != nil {
			return
		}
		var written bytes.Buffer
		if err := requestlog.Write(&written, first); err != nil {
			t.Fatal(err)
		}
		again, err := requestsIn(labSource(written.String()), nil)
		same := func(a, b preload.Request) bool {
			return a.Arrival.Equal(b.Arrival) && a.Image == b.Image && a.Duration == b.Duration
		}
		if err != nil || !slices.EqualFunc(first, again, same) {
			t.Errorf("%+v came back as %+v, %v", first, again, err)
		}
	})
}

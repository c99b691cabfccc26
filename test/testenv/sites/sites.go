// Package sites reads a folder of real traces, for the tests that score a
// forecaster on them, and generates others. Only tests import it.
package sites

import (
	"path/filepath"
	"strings"
	"testing"

	"sublet/internal/format"
	"sublet/internal/format/fileio"
	"sublet/internal/format/presence"
	"sublet/internal/model/timeline"
)

// Site is a trace with its name.
type Site struct {
	Name string
	timeline.Site
}

// Read returns the site of each NAME.csv.gz and NAME.gaps.csv in a folder. With
// no folder, it skips the test.
func Read(t *testing.T, folder string) (sites []Site) {
	t.Helper()
	paths, _ := filepath.Glob(filepath.Join(folder, "*.csv.gz"))
	if folder == "" {
		t.Skip("name a folder of traces with -traces")
	} else if len(paths) == 0 {
		t.Fatalf("%s holds no NAME.csv.gz", folder)
	}
	for _, path := range paths {
		site, err := read(strings.TrimSuffix(path, ".csv.gz"))
		if err != nil {
			t.Fatal(err)
		}
		sites = append(sites, site)
	}
	return sites
}

func read(stem string) (Site, error) {
	site, parse := Site{Name: filepath.Base(stem)}, func(s fileio.Source) (presence.SpanFile, error) { return format.ReadSpans(s, nil) }
	file, err := fileio.Read(stem+".csv.gz", nil, parse)
	if err != nil {
		return site, err
	}
	gaps, err := fileio.Read(stem+".gaps.csv", nil, parse)
	if err != nil {
		return site, err
	}
	if site.Trace, err = file.Trace(gaps); err == nil {
		site.Zone, err = file.Zone()
	}
	return site, err
}

package loadlog

import (
	"strings"
	"testing"

	"sublet/internal/format/fileio"
	"sublet/internal/format/table"
)

func specsOf(text string) (map[string]Spec, error) {
	return fileio.Read("-", strings.NewReader(text), ReadSpecs)
}

func TestSpecsAreReadByTheirColumns(t *testing.T) {
	specs, err := specsOf("Load;Host;CPUs;Speed\r\n0.5;'=a;8;1.25\r\n")
	if want := (Spec{Speed: 1.25, Load: 0.5, Cores: 8}); err != nil || len(specs) != 1 || specs["=a"] != want {
		t.Errorf("got %v, %v", specs, err)
	}
	for rows, want := range map[string]string{
		"a,1,1,0\na,1,1,0": `:3: the machine "a" is listed twice`, "a,-1,1,0": ":2: speed", "a,1,1.5,0": ":2: cores", "a,1,1,Inf": ":2: load",
	} {
		if _, err := specsOf("machine,speed,cores,load\n" + rows); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%q: got %v, want %q", rows, err, want)
		}
	}
}

func FuzzReadSpecs(f *testing.F) {
	f.Add("machine,speed,cores,load\na,1.5,8,0.25\n")
	f.Fuzz(func(t *testing.T, text string) {
		specs, err := specsOf(text)
		for name, spec := range specs {
			if err == nil && (table.CheckName(name) != nil || !(spec.Speed >= 0 && spec.Load >= 0 && spec.Cores >= 0)) {
				t.Errorf("%q: %+v", name, spec)
			}
		}
	})
}

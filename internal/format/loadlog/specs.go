package loadlog

import (
	"cmp"
	"fmt"
	"strconv"

	"sublet/internal/format/fileio"
	"sublet/internal/format/table"
)

// Spec is what a machine can do. A 0 means unknown.
type Spec struct {
	Speed, Load float64
	Cores       int
}

// ReadSpecs reads CSV with the columns machine, speed, cores and load.
func ReadSpecs(source fileio.Source) (map[string]Spec, error) {
	rows, err := table.OpenTable(source, []table.Column{{"machine", "name", "host"}, {"speed"}, {"cores", "cpus"}, {"load"}})
	if err != nil {
		return nil, err
	}
	specs := map[string]Spec{}
	err = rows.Each(func(cells []string) error {
		name := table.FromText(cells[0])
		if _, twice := specs[name]; twice {
			return fmt.Errorf("the machine %q is listed twice", name)
		}
		spec, err := parseSpec(cells)
		specs[name] = spec
		return cmp.Or(table.CheckName(name), err)
	})
	return specs, err
}

func parseSpec(cells []string) (spec Spec, err error) {
	if spec.Speed, err = parseLoadFigure("speed", cells[1]); err != nil {
		return spec, err
	}
	if spec.Cores, err = strconv.Atoi(cells[2]); err != nil || spec.Cores < 0 {
		return spec, fmt.Errorf("cores %.20q is not a whole number; write 0 if it is unknown", cells[2])
	}
	spec.Load, err = parseLoadFigure("load", cells[3])
	return spec, err
}

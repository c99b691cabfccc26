package format

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"strconv"
	"strings"
	"time"

	"sublet/internal/model/preload"
)

const maxStateBytes = 16 << 20

// ReadLoadTimes reads a table with the columns image and load_time_s.
func ReadLoadTimes(source Source) (map[string]time.Duration, error) {
	rows, err := openTable(source, imageColumn, column{"load_time_s", "load_s", "load time"})
	if err != nil {
		return nil, err
	}
	times, names := map[string]time.Duration{}, imageNames{}
	return times, rows.each(func(cells []string) error {
		name, err := names.parse(cells[0])
		if err != nil {
			return err
		}
		if _, twice := times[name]; twice {
			return fmt.Errorf("the image %q already has a load time; remove one of its rows", name)
		}
		times[name], err = parseSecondsCell("load_time_s", cells[1])
		return err
	})
}

// ReadImageReservations reads a table with the columns start, image, machines and
// duration_s. A reservation's ID is its row number. Times with no offset are in
// zone, which may be nil if none was named.
func ReadImageReservations(source Source, zone *time.Location) ([]preload.Reservation, error) {
	rows, err := openTable(source, column{"start", "start time"}, imageColumn, column{"machines", "seats"}, durationColumn)
	if err != nil {
		return nil, err
	}
	var reservations []preload.Reservation
	names := imageNames{}
	err = rows.each(func(cells []string) (err error) {
		if len(reservations) == preload.MaxReservations {
			return fmt.Errorf("more than %d reservations, which is the limit", preload.MaxReservations)
		}
		r := preload.Reservation{ID: strconv.Itoa(len(reservations) + 1)}
		if r.Start, err = ParseTime(cells[0], zone); err != nil {
			return fmt.Errorf("start %w", err)
		}
		if r.Image, err = names.parse(cells[1]); err != nil {
			return err
		}
		if r.Machines, err = strconv.Atoi(cells[2]); err != nil || r.Machines < 1 || r.Machines > preload.MaxMachines {
			return fmt.Errorf("machines %.60q is not a whole number from 1 to %d", cells[2], preload.MaxMachines)
		}
		r.Duration, err = parseSecondsCell("duration_s", cells[3])
		reservations = append(reservations, r)
		return err
	})
	return reservations, err
}

// ReadMachineStates reads a table with the columns machine, state and image, and
// perhaps until. The last two may be blank where the state needs none. Times with
// no offset are in zone, which may be nil if none was named.
func ReadMachineStates(source Source, zone *time.Location) ([]preload.Machine, error) {
	rows, err := openStates(source)
	if err != nil {
		return nil, err
	}
	var machines []preload.Machine
	seen, names := map[string]bool{}, imageNames{}
	err = rows.eachSparse(2, func(cells []string) error {
		m, err := parseMachineState(cells, names, zone)
		switch {
		case err != nil:
			return err
		case seen[m.Name]:
			return fmt.Errorf("the machine %q already has a state; remove one of its rows", m.Name)
		case len(machines) == preload.MaxMachines:
			return fmt.Errorf("more than %d machines, which is the limit", preload.MaxMachines)
		}
		seen[m.Name], machines = true, append(machines, m)
		return nil
	})
	if err == nil && len(machines) == 0 {
		err = fmt.Errorf("%s: there are no rows below the header", source.Name)
	}
	return machines, err
}

// openStates looks for the header with until, and then without.
func openStates(source Source) (*table, error) {
	data, err := io.ReadAll(io.LimitReader(source, maxStateBytes+1))
	if err != nil {
		return nil, fmt.Errorf("%s: %w", source.Name, cause(err))
	}
	if len(data) > maxStateBytes {
		return nil, fmt.Errorf("%s: the file is larger than 16 MiB, which is the limit", source.Name)
	}
	columns := []column{{"machine", "machine name", "host", "hostname"}, {"state", "status"}, imageColumn, {"until", "ready at"}}
	rows, err := openTable(Source{source.Name, bytes.NewReader(data)}, columns...)
	if err != nil {
		rows, err = openTable(Source{source.Name, bytes.NewReader(data)}, columns[:3]...)
	}
	return rows, err
}

func parseMachineState(cells []string, names imageNames, zone *time.Location) (m preload.Machine, err error) {
	m.Name = strings.Clone(fromText(cells[0]))
	if err := CheckName(m.Name); err != nil {
		return m, err
	}
	if m.State, err = preload.ParseState(cells[1]); err != nil {
		return m, err
	}
	if m.Image, err = names.parse(cells[2]); err != nil {
		return m, err
	}
	switch {
	case m.Image == "" && (m.State == preload.Ready || m.State == preload.Loading):
		return m, fmt.Errorf("the machine is %s, but the row has no image", m.State)
	case m.Image != "" && m.State == preload.Empty:
		return m, errors.New("the machine is empty, but the row has an image; leave that blank, or write ready")
	case len(cells) > 3 && cells[3] != "":
		if m.Until, err = ParseTime(cells[3], zone); err != nil {
			return m, fmt.Errorf("until %w", err)
		}
	}
	return m, nil
}

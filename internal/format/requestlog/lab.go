package requestlog

import (
	"errors"
	"fmt"
	"strconv"
	"strings"
	"time"

	"sublet/internal/format/fileio"
	"sublet/internal/format/table"
	"sublet/internal/model/preload"
)

// ReadLoadTimes reads a table with the columns image and load_time_s.
func ReadLoadTimes(source fileio.Source) (map[string]time.Duration, error) {
	rows, err := table.OpenTable(source, []table.Column{ImageColumn, {"load_time_s", "load_s", "load time"}})
	if err != nil {
		return nil, err
	}
	times, names := map[string]time.Duration{}, imageNames{}
	return times, rows.Each(func(cells []string) error {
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
func ReadImageReservations(source fileio.Source, zone *time.Location) ([]preload.Reservation, error) {
	rows, err := table.OpenTable(source, []table.Column{{"start", "start time"}, ImageColumn, {"machines", "seats"}, durationColumn})
	if err != nil {
		return nil, err
	}
	var reservations []preload.Reservation
	names := imageNames{}
	err = rows.Each(func(cells []string) (err error) {
		if len(reservations) == preload.MaxReservations {
			return fmt.Errorf("more than %d reservations, which is the limit", preload.MaxReservations)
		}
		r := preload.Reservation{ID: strconv.Itoa(len(reservations) + 1)}
		if r.Start, err = table.ParseTime(cells[0], zone); err != nil {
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
func ReadMachineStates(source fileio.Source, zone *time.Location) ([]preload.Machine, error) {
	rows, err := table.OpenTable(source, []table.Column{{"machine", "machine name", "host", "hostname"}, {"state", "status"}, ImageColumn}, table.Column{"until", "ready at"})
	if err != nil {
		return nil, err
	}
	var machines []preload.Machine
	seen, names := map[string]bool{}, imageNames{}
	rows.Filled = 2
	err = rows.EachOfSome(func(number int, cells []string) error {
		m, err := parseMachineState(cells, names, zone)
		switch {
		case err != nil:
			return err
		case seen[m.Name]:
			return fmt.Errorf("the machine %q already has a state; remove one of its rows", m.Name)
		case number > preload.MaxMachines:
			return fmt.Errorf("more than %d machines, which is the limit", preload.MaxMachines)
		}
		seen[m.Name], machines = true, append(machines, m)
		return nil
	})
	return machines, err
}

func parseMachineState(cells []string, names imageNames, zone *time.Location) (m preload.Machine, err error) {
	m.Name = strings.Clone(table.FromText(cells[0]))
	if err := table.CheckName(m.Name); err != nil {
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
	case cells[3] != "":
		if m.Until, err = table.ParseTime(cells[3], zone); err != nil {
			return m, fmt.Errorf("until %w", err)
		}
	}
	return m, nil
}

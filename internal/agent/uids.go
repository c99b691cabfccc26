package agent

import (
	"sublet/internal/agent/control"
	"sublet/internal/host/account"
	"sublet/internal/host/sensor"
	"sublet/internal/host/workingset/peruser"
	"sublet/internal/model/user"
)

// This file converts between user ids and the Unix uids that sensor and peruser speak.

// LookupUser finds an account by its name or its id.
func LookupUser(name string) (user.ID, error) {
	found, err := peruser.Lookup(name)
	return account.OfUID(found.ID), err
}

func (a *agent) openSensors() (*sensor.Set, error) {
	options := sensor.Options{Presence: a.Presence, MaxLoad: a.MaxLoad, IsGuest: a.notOwners()}
	for _, id := range a.Service {
		options.Service = append(options.Service, account.UID(id))
	}
	if a.System {
		options.Role = sensor.System
	}
	return sensor.Open(options)
}

func newReporter(sensors *sensor.Set, id user.ID, request control.Request) *sensor.Reporter {
	return sensors.Attend(account.UID(id), request.Session, request.Display)
}

// lastUser returns whose input the last was, or the zero id if it could be anyone's.
func lastUser(reading sensor.Reading) user.ID { return account.OfUID(reading.User) }

package uplink

import (
	"testing"

	"sublet/internal/hubapi"
)

func TestAMachineKeepsItsSecretForTheSameHubAndNameOnly(t *testing.T) {
	enrolment := hubapi.NewSecret(hubapi.Enrol)
	options := func(url, machine string) Options {
		return Options{Address: hubapi.Address{URL: url}, Secret: enrolment, Machine: machine}
	}
	stored := options("https://hub.invalid", "one").newMembership()
	for o, kept := range map[Options]bool{
		options("https://hub.invalid", "one"):   true,
		options("https://hub.invalid/", "one"):  true,
		options("https://other.invalid", "one"): false,
		options("https://hub.invalid", "clone"): false,
	} {
		if got, err := o.choose(stored); err != nil || (got.Secret == stored.Secret) != kept {
			t.Errorf("%s at %s: want the secret kept: %v; %v", o.Machine, o.URL, kept, err)
		}
	}
}

package engine

import (
	"fmt"
	"testing"
	"time"
)

func TestOnlySoundHoldsThatHaveNotEndedAreLive(t *testing.T) {
	now := time.Date(2026, 1, 5, 9, 0, 0, 0, time.UTC)
	hold := func(id, user string, from, to int) Hold {
		return Hold{id, user, now.Add(time.Duration(from) * time.Hour), now.Add(time.Duration(to) * time.Hour)}
	}
	var many []Hold
	for i := range MaxHolds + 2 {
		many = append(many, hold(fmt.Sprint(i), "ada", i-1, i))
	}
	for _, c := range []struct {
		holds  []Hold
		want   string
		faulty bool
	}{
		{many, "12345678", false},
		{[]Hold{hold("a", "ada", 0, 2), hold("b", "bo", 1, 3), hold("c", "bo", 2, 3)}, "ac", true},
		{[]Hold{hold("a", "ada", 0, 1), hold("a", "ada", 1, 2)}, "a", true},
		{[]Hold{hold("a", "-root", 0, 1), hold("b_n1", "bo", 1, 2), hold("c", "bo", 3, 2), hold("d", "bo", 3, 4)}, "d", true},
	} {
		live, invalid := Offer{Holds: c.holds}.LiveHolds(now)
		ids := ""
		for _, hold := range live {
			ids += hold.ID
		}
		if ids != c.want || (invalid != nil) != c.faulty {
			t.Errorf("got %s and %v, want %s", ids, invalid, c.want)
		}
	}
}

package control

import (
	"bufio"
	"strings"
	"testing"
)

func TestSubordinateIDsShareOneUsersLimits(t *testing.T) {
	g := newGate(0, parseSubordinates("a:100000:65536\nroot:1000:1\n# note\nb:x:2\n"))
	var first *visit
	for i := range maxVisitsEach {
		v, err := g.admit(100000 + i)
		if err != nil || v.User != 100000 || v.InCharge {
			t.Fatalf("got %+v, %v", v, err)
		}
		first = v
	}
	if _, err := g.admit(165535); err == nil {
		t.Error("one more was admitted")
	}
	if v, err := g.admit(165536); err != nil || v.User != 165536 {
		t.Errorf("the next user: %+v, %v", v, err)
	}
	first.leave()
	if _, err := g.admit(165535); err != nil {
		t.Errorf("once there is room: %v", err)
	}
}

func TestAFullSocketStillAdmitsRoot(t *testing.T) {
	g := newGate(0, nil)
	for i := range maxVisits + 1 {
		if _, err := g.admit(1000 + i); (err == nil) != (i < maxVisits) {
			t.Fatalf("caller %d: %v", i, err)
		}
	}
	if v, err := g.admit(0); err != nil || !v.InCharge {
		t.Errorf("got %+v, %v", v, err)
	}
}

func FuzzRequest(f *testing.F) {
	f.Add(`{"verb":"pause","time":"2026-01-02T03:04:05Z"}`)
	f.Add(`{"verb":"back","time":"9999-01-02T03:04:05+23:00"}`)
	f.Fuzz(func(t *testing.T, text string) {
		var r Request
		if readLine(bufio.NewScanner(strings.NewReader(text)), &r) != nil || r.Check() != nil || r.Time.IsZero() {
			return
		}
		if nanos := r.Time.UnixNano(); nanos <= 0 || nanos/1e9 != r.Time.Unix() {
			t.Errorf("%v was accepted, and cannot be stored", r.Time)
		}
	})
}

func FuzzSubordinates(f *testing.F) {
	f.Add("a:100000:65536\nroot:0:1000\nb:-5:10\n")
	f.Fuzz(func(t *testing.T, text string) {
		if v, err := newGate(0, parseSubordinates(text)).admit(1000); err != nil || v.User <= 0 || v.InCharge {
			t.Errorf("got %+v, %v", v, err)
		}
	})
}

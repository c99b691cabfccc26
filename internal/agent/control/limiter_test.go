package control

import (
	"bufio"
	"strings"
	"testing"

	"sublet/internal/host/account"
	"sublet/internal/model/user"
)

func TestSubordinateIDsShareOneUsersLimits(t *testing.T) {
	l := newLimiter(user.Root, account.ParseSubordinates("a:100000:65536\nroot:1000:1\n# note\nb:x:2\n"))
	var first *client
	for i := range maxConnsPerUser {
		c, err := l.admit(account.OfUID(100000 + i))
		if err != nil || c.User != "100000" || c.Privileged {
			t.Fatalf("got %+v, %v", c, err)
		}
		first = c
	}
	if _, err := l.admit(account.OfUID(165535)); err == nil {
		t.Error("one more was admitted")
	}
	if c, err := l.admit(account.OfUID(165536)); err != nil || c.User != "165536" {
		t.Errorf("the next user: %+v, %v", c, err)
	}
	first.release()
	if _, err := l.admit(account.OfUID(165535)); err != nil {
		t.Errorf("once there is room: %v", err)
	}
}

func TestAFullSocketStillAdmitsRoot(t *testing.T) {
	l := newLimiter(user.Root, nil)
	for i := range maxConns + 1 {
		if _, err := l.admit(account.OfUID(1000 + i)); (err == nil) != (i < maxConns) {
			t.Fatalf("caller %d: %v", i, err)
		}
	}
	if c, err := l.admit(account.OfUID(0)); err != nil || !c.Privileged {
		t.Errorf("got %+v, %v", c, err)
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
		if c, err := newLimiter(user.Root, account.ParseSubordinates(text)).admit(account.OfUID(1000)); err != nil || account.UID(c.User) <= 0 || c.Privileged {
			t.Errorf("got %+v, %v", c, err)
		}
	})
}

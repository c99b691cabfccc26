package testenv

import (
	"encoding/binary"
	"time"
)

// Wtmp is a file of log-in records as x86-64 Linux writes it.
type Wtmp []byte

func (w *Wtmp) add(kind uint16, terminal, account string, at time.Time) {
	record := make([]byte, 384)
	binary.LittleEndian.PutUint16(record, kind)
	copy(record[8:40], terminal)
	copy(record[44:76], account)
	binary.LittleEndian.PutUint32(record[340:], uint32(at.Unix()))
	*w = append(*w, record...)
}

// Boot adds a start of the machine.
func (w *Wtmp) Boot(at time.Time) { w.add(2, "~", "reboot", at) }

// Shutdown adds an orderly stop.
func (w *Wtmp) Shutdown(at time.Time) { w.add(1, "~", "shutdown", at) }

// Login adds the start of a session.
func (w *Wtmp) Login(terminal, account string, at time.Time) { w.add(7, terminal, account, at) }

// Logout adds the end of a session.
func (w *Wtmp) Logout(terminal string, at time.Time) { w.add(8, terminal, "", at) }

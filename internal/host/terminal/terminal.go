// Package terminal hands a terminal's modes back and forth between its owner and a
// guest. A guest that was frozen in raw mode would leave the owner without even Ctrl-C.
package terminal

import "os"

// Shared is a terminal that is lent with the machine.
type Shared struct {
	// File may be nil, or no terminal, and nothing is then done.
	File *os.File
	// owners is set during a lease, and guests after one.
	owners, guests *modes
}

// Lend saves the owner's modes, and sets those that the guest last had.
func (t *Shared) Lend() { t.owners = swapModes(t.File, t.guests) }

// Reclaim saves the guest's modes, and sets the owner's again.
func (t *Shared) Reclaim() {
	if t.owners != nil {
		t.guests, t.owners = swapModes(t.File, t.owners), nil
	}
}

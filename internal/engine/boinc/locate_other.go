//go:build !linux

package boinc

// These are never reached: listing processes is Linux only, and says so.

func runsIn(int, string) bool       { return false }
func realUser(int) (uint64, bool)   { return 0, false }
func ownerOf(string) (uint64, bool) { return 0, false }

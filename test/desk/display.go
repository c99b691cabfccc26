//go:build linux

package desk

import (
	"regexp"
	"strings"

	"sublet/test/testenv"
)

// StartXvfb gives the desk a screen, and returns the setting that names it.
func (d *Desk) StartXvfb() string {
	testenv.Need(d, "Xvfb")
	server := d.Launch(d.Command("Xvfb", "-displayfd", "1", "-nolisten", "tcp", "-nolisten", "unix", "-noreset", "-screen", "0", "640x480x24"))
	number := regexp.MustCompile(`(?m)^\d+\n`)
	testenv.Eventually(d, "the display's number", func() bool { return number.MatchString(server.Printed()) })
	return "DISPLAY=:" + strings.TrimSpace(number.FindString(server.Printed()))
}

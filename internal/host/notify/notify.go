// Package notify shows a notification on this user's desktop, by the Desktop
// Notifications Specification.
package notify

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"
	"slices"
	"strings"
	"time"
	"unicode"

	"github.com/godbus/dbus/v5"
)

const (
	service = "org.freedesktop.Notifications"
	path    = "/org/freedesktop/Notifications"
	// timeout allows for a notification server that the bus must start first.
	timeout = 10 * time.Second
)

// ErrNoDesktop means that there is no session bus, or nothing on it that shows notifications.
var ErrNoDesktop = errors.New("no desktop shows notifications")

// Show puts up a notification. The title and the body are shown as they are, and never
// as markup. It starts no bus.
func Show(ctx context.Context, title, body string) error {
	ctx, cancel := context.WithTimeout(ctx, timeout)
	defer cancel()
	conn, err := dbus.Connect(sessionBus(), dbus.WithContext(ctx))
	if err != nil {
		return fmt.Errorf("%w: %w", ErrNoDesktop, err)
	}
	defer conn.Close()
	server := conn.Object(service, path)
	var capabilities []string
	if err := server.CallWithContext(ctx, service+".GetCapabilities", 0).Store(&capabilities); err != nil {
		return fmt.Errorf("%w: %w", ErrNoDesktop, err)
	}
	body = printable(body)
	if slices.Contains(capabilities, "body-markup") {
		body = markup.Replace(body)
	}
	const replacesNone, usualExpiry = uint32(0), int32(-1)
	return server.CallWithContext(ctx, service+".Notify", 0,
		"sublet", replacesNone, "", printable(title), body, []string{}, map[string]dbus.Variant{}, usualExpiry).Err
}

// markup escapes the backslash too, because dunst takes one before an n for a new line.
var markup = strings.NewReplacer("&", "&amp;", "<", "&lt;", ">", "&gt;", `\`, "&#92;")

// printable leaves valid UTF-8 with no control character but the new line. The bus
// refuses some of the rest.
func printable(text string) string {
	return strings.Map(func(r rune) rune {
		if r != '\n' && unicode.IsControl(r) {
			return ' '
		}
		return r
	}, text)
}

// sessionBus returns the local addresses of this user's bus. The agent outlives a log-in, so
// the usual place follows the one that it was told at its start.
func sessionBus() string {
	runtime := cmp.Or(os.Getenv("XDG_RUNTIME_DIR"), fmt.Sprintf("/run/user/%d", os.Getuid()))
	addresses := strings.Split(os.Getenv("DBUS_SESSION_BUS_ADDRESS"), ";")
	addresses = slices.DeleteFunc(addresses, func(address string) bool { return !strings.HasPrefix(address, "unix:") })
	return strings.Join(append(addresses, "unix:path="+dbus.EscapeBusAddressValue(runtime+"/bus")), ";")
}

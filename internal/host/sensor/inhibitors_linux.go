package sensor

import (
	"os"
	"slices"
	"strings"
	"time"

	"github.com/godbus/dbus/v5"

	"sublet/internal/host/account"
)

// The flags of gnome-session's Inhibit, and the policies of PowerDevil's agent.
const (
	gnomeSuspend uint32 = 4
	gnomeIdle    uint32 = 8

	plasmaInterruptSession uint32 = 1
	plasmaChangeProfile    uint32 = 2
	plasmaChangeScreen     uint32 = 4
)

// inhibitorService is a part of a desktop that programs ask to keep the screen on.
type inhibitorService struct {
	service
	label         string
	keepsScreenOn func(*bus, service) (bool, error)
}

// inhibitorServices leaves out light-locker, which cannot be asked. It passes each
// request on to the X server, where the x11 sensor finds it.
var inhibitorServices = []inhibitorService{
	{gnomeSessionService, "gnome-session", gnomeKeepsScreenOn},
	{plasmaPowerService, "PowerDevil", plasmaKeepsScreenOn},
	{xfcePowerService, "Xfce's power manager", xfceKeepsScreenOn},
	{xfceScreenSaverService, "Xfce's screen saver", xfceKeepsScreenOn},
}

// desktopInhibitors counts the owner as present while a program, such as a film
// player, asks the desktop to keep the screen on. Asking only that the machine
// stay awake, as a download or sublet itself does, is not presence.
type desktopInhibitors struct{}

func (desktopInhibitors) watch(f *feed) error {
	b, err := connect(f.ctx, f.place)
	if err != nil {
		return err
	}
	defer b.Close()
	for _, manager := range inhibitorServices {
		if err := b.subscribe(manager.service, dbus.WithMatchInterface(manager.iface)); err != nil {
			return err
		}
	}
	return b.poll(f, "no part of GNOME, Plasma or Xfce that keeps inhibitors is running", func() (period, error) {
		var missing error
		running := false
		for _, manager := range inhibitorServices {
			switch on, err := manager.keepsScreenOn(b, manager.service); {
			case noSuchService(err):
				missing = err
			case err != nil:
				return period{}, err
			case on:
				f.saw(time.Now())
				return sawInhibitor(f, "a program that asked "+manager.label), nil
			default:
				running = true
			}
		}
		if !running {
			return period{}, missing
		}
		f.works("no program on the desktop keeps the screen on")
		// Xfce's screen saver sends no signal for an inhibitor.
		if b.has(xfceScreenSaverService) {
			return slowPeriod, nil
		}
		return rarePeriod, nil
	})
}

func gnomeKeepsScreenOn(b *bus, session service) (on bool, err error) {
	err = b.call(session, "IsInhibited", gnomeIdle).Store(&on)
	return on, err
}

// xfceKeepsScreenOn goes by any inhibitor, since Xfce keeps the screen on for each.
func xfceKeepsScreenOn(b *bus, manager service) (bool, error) {
	var inhibitors []string
	err := b.call(manager, "GetInhibitors").Store(&inhibitors)
	return len(inhibitors) > 0, err
}

// plasmaKeepsScreenOn allows for PowerDevil answering yes to everything while
// its session is in the background, even for a policy that it never inhibits.
func plasmaKeepsScreenOn(b *bus, powerDevil service) (bool, error) {
	var screen, background bool
	if err := b.call(powerDevil, "HasInhibition", plasmaChangeScreen).Store(&screen); err != nil || !screen {
		return false, err
	}
	err := b.call(powerDevil, "HasInhibition", plasmaChangeProfile).Store(&background)
	return !background, err
}

// logindInhibitors does the same for logind's locks on idleness.
type logindInhibitors struct{ machine }

// inhibitor is one entry of logind's ListInhibitors.
type inhibitor struct {
	What, Who, Why, Mode string
	UID, PID             uint32
}

func (l logindInhibitors) watch(f *feed) error {
	b, err := connectTo(f.ctx, l.systemBus(), logindService, dbus.WithMatchObjectPath(logindService.path))
	if err != nil {
		return err
	}
	defer b.Close()
	return b.poll(f, noLogind, func() (period, error) {
		var locks []inhibitor
		if err := b.call(logindService, "ListInhibitors").Store(&locks); err != nil {
			return period{}, err
		}
		if i := slices.IndexFunc(locks, l.isOwners); i >= 0 {
			f.sawUser(account.OfUID(int(locks[i].UID)), time.Now())
			return sawInhibitor(f, locks[i].Who), nil
		}
		f.works("no program of the owner's holds logind's idle lock")
		if slices.ContainsFunc(locks, inhibitor.blocksIdle) {
			// logind may send no signal for a second lock of the same kind.
			return slowPeriod, nil
		}
		return rarePeriod, nil
	})
}

func (i inhibitor) blocksIdle() bool {
	return strings.HasPrefix(i.Mode, "block") && slices.Contains(strings.Split(i.What, ":"), "idle")
}

// isOwners leaves out the locks of the guest, and of any sublet.
func (l logindInhibitors) isOwners(i inhibitor) bool {
	return i.blocksIdle() && i.Who != holderName && int(i.PID) != os.Getpid() && !l.isGuest(int(i.PID))
}

func sawInhibitor(f *feed, who string) period {
	f.works("%s keeps the session from going idle, which counts as presence", who)
	return period{time.Second, time.Second}
}

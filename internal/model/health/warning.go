package health

// Warning is something that the owner should know while the agent runs.
type Warning struct {
	// Code is stable, for programs to match.
	Code string `json:"code"`
	// Text is one or two sentences, with the remedy if there is one.
	Text string `json:"text"`
}

// GuestHoldsGPU warns that freezing will not give a GPU's memory back.
func GuestHoldsGPU(devices string) Warning {
	return Warning{"guest-holds-gpu", "The guest holds a GPU (" + devices + "), and keeps its GPU memory while frozen. " +
		"If the job saves checkpoints, run it with --on-reclaim terminate."}
}

// PartialSnapshot warns that some of the owner's memory is not in the snapshot.
func PartialSnapshot(what string) Warning {
	return Warning{"partial-snapshot", "Left out of the snapshot: " + what + "."}
}

// PartialRestore warns that some of the snapshot did not come back.
func PartialRestore(what string) Warning {
	return Warning{"partial-restore", "Not restored: " + what + "."}
}

// GuestKeptMemory warns that a frozen guest could not be paged out. The remedy
// is one or more sentences.
func GuestKeptMemory(why error, remedy string) Warning {
	return Warning{"guest-kept-memory", "The frozen guest has not given its memory back: " + why.Error() + ". " + remedy}
}

// FreezeIncomplete warns that some of the guest was slow to stop.
func FreezeIncomplete(why error) Warning {
	return Warning{"freeze-incomplete", "The guest did not stop cleanly: " + why.Error() + "."}
}

// BriefLeases warns that one sensor keeps ending leases just after they begin.
func BriefLeases(sensor string) Warning {
	return Warning{"brief-leases", "Leases keep ending just after they begin, because the " + sensor + " sensor sees you. " +
		"If you were not there, `sublet doctor --watch` shows when it does."}
}

// StaleCalendar warns that a calendar could not be read again.
func StaleCalendar(why error) Warning {
	return Warning{"stale-calendar", "The calendar is used as it was last read, because of this: " + why.Error() + "."}
}

// EngineRefused warns that the batch system has not done what it was told.
func EngineRefused(engine string, why error) Warning {
	return Warning{"engine-refused", engine + " has not agreed, and sublet keeps trying: " + why.Error() + ". `sublet doctor --engine " + engine + "` may say why."}
}

// JobsOutOfHand warns that a batch system's jobs cannot be frozen at once.
func JobsOutOfHand(why error) Warning {
	return Warning{"jobs-out-of-hand", "Jobs may not stop at once when you return: " + why.Error() + "."}
}

// HubUnreachable warns that the hub is not hearing from this machine.
func HubUnreachable(why error) Warning {
	return Warning{"hub-unreachable", "The hub has not taken this machine's report: " + why.Error() + ". Lending goes on, and the hub will be brought up to date."}
}

// ImageFailed warns that the hub's order for an image has not been carried out.
func ImageFailed(why error) Warning {
	return Warning{"image-failed", "The hub's image is not ready, and sublet will try again: " + why.Error() + "."}
}

// Headline words a warning and its remedy for a hub's administrator, who is sent only
// its code, because the text can hold a path.
func Headline(code string) string {
	headline, known := map[string]string{
		"guest-holds-gpu":   "Its guest holds a GPU, and keeps its memory while frozen. Run a job that saves checkpoints with `--on-reclaim terminate`.",
		"partial-snapshot":  "Some of the owner's memory is left out of its snapshots. A longer `--snapshot-budget` or a narrower `--keep` takes in the rest.",
		"partial-restore":   "Its last restore was not complete. A lower `--guest-memory` leaves less to restore.",
		"guest-kept-memory": "Its frozen guest could not give its memory back. Add swap on a disk, or set `--guest-memory spare`.",
		"freeze-incomplete": "Its guest did not stop cleanly. Look for a process of the guest that is another user's, or waits for a disk or a mount.",
		"brief-leases":      "Its leases keep ending just after they begin. Find the device or program that `sublet doctor --watch` sees there.",
		"stale-calendar":    "Its calendar cannot be read, so an older reading holds. Put the file back, or mend it.",
		"engine-refused":    "Its batch system has not done what it was told. Check that its daemons run, with `sublet doctor` there.",
		"jobs-out-of-hand":  "Its jobs may not stop at once when the owner returns. Run its agent as root.",
	}[code]
	if !known {
		headline = "It has the warning " + code + "."
	}
	return headline + " `sublet status` there has the details."
}

package atomicfile

import "os"

// Move is Rename for what means nothing after a reboot, and does not wait for the disk.
func Move(from, to string) error { return os.Rename(from, to) }

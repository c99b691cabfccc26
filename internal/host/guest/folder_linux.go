package guest

import (
	"bytes"
	"os"
	"strconv"
)

// KeptFolder returns the link under /proc to the state folder of a process that is
// a guest's keeper, and "" for any other process.
func KeptFolder(pid int) string {
	if command, _ := os.ReadFile(procPath(pid, "cmdline")); !bytes.HasPrefix(command, []byte(keeperName+"\x00")) {
		return ""
	}
	return procPath(pid, "fd/"+strconv.Itoa(folderFD))
}

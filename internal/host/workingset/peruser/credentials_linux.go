package peruser

import (
	"io"
	"os"
	"slices"
	"strconv"
	"strings"
	"syscall"

	"sublet/internal/host/proc"
)

// credentials are a process's ids, as proc_pid_status(5) lists them.
type credentials struct{ uids, gids, groups []int }

// readCredentials reports false unless the process is the user's alone.
func readCredentials(pid, uid int) (credentials, bool) {
	file, err := os.Open(proc.Of(pid).Path("status"))
	if err != nil {
		return credentials{}, false
	}
	defer file.Close()
	if info, err := file.Stat(); err != nil || int(info.Sys().(*syscall.Stat_t).Uid) != uid {
		return credentials{}, false
	}
	text, _ := io.ReadAll(io.LimitReader(file, 1<<20))
	c := parseCredentials(string(text))
	return c, slices.Equal(c.uids, slices.Repeat([]int{uid}, 4)) && len(c.gids) == 4 && slices.Min(c.gids) == slices.Max(c.gids)
}

// parseCredentials relies on the kernel's escaping of a newline in a name.
func parseCredentials(status string) (c credentials) {
	lists := map[string]*[]int{"Uid": &c.uids, "Gid": &c.gids, "Groups": &c.groups}
	for line := range strings.Lines(status) {
		key, words, _ := strings.Cut(line, ":")
		for word := range strings.FieldsSeq(words) {
			if id, err := strconv.Atoi(word); err == nil && id >= 0 && lists[key] != nil {
				*lists[key] = append(*lists[key], id)
			}
		}
	}
	return c
}

package web

import (
	"regexp"
	"strings"
)

// setup is what a printed command needs in order to reach this very hub.
type setup struct {
	// Dir is the state folder, and is empty for a caller who may not know it.
	Dir string
	URL string
}

func (req *pageRequest) setup() setup {
	scheme := "http://"
	if req.secure {
		scheme = "https://"
	}
	return setup{req.hub.Dir(req.caller), scheme + req.r.Host}
}

var plainWord = regexp.MustCompile(`^[\w./:@%+=-]+$`)

// shellWord keeps a text one word of a command.
func shellWord(text string) string {
	if plainWord.MatchString(text) {
		return text
	}
	return "'" + strings.ReplaceAll(text, "'", `'\''`) + "'"
}

package web

import (
	"regexp"
	"strings"
)

// setup is what a printed command needs in order to reach this very hub.
type setup struct {
	// Dir is the state folder, and is empty for a visitor who may not know it.
	Dir string
	URL string
}

func (v *visit) setup() setup {
	scheme := "http://"
	if v.secure {
		scheme = "https://"
	}
	return setup{v.hub.Dir(v.caller), scheme + v.r.Host}
}

var plainWord = regexp.MustCompile(`^[\w./:@%+=-]+$`)

// shellWord keeps a text one word of a command.
func shellWord(text string) string {
	if plainWord.MatchString(text) {
		return text
	}
	return "'" + strings.ReplaceAll(text, "'", `'\''`) + "'"
}

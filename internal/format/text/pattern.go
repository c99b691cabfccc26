package text

import (
	"regexp"
	"sync"
)

// LazyPattern compiles a large pattern when it is first used, which in an agent
// is never.
func LazyPattern(pattern string) func() *regexp.Regexp {
	return sync.OnceValue(func() *regexp.Regexp { return regexp.MustCompile(pattern) })
}

// Package prose builds the text of a study's report.
package prose

import (
	"fmt"
	"strings"

	"sublet/internal/format/report"
)

// Text is lines and tables, in the order in which they were added. The zero value
// is empty.
type Text struct{ strings.Builder }

// Line adds a formatted line.
func (t *Text) Line(format string, args ...any) { fmt.Fprintf(t, format+"\n", args...) }

// Table adds a table.
func (t *Text) Table(table report.Table) {
	// Writing to memory cannot fail.
	_ = table.Write(t)
}

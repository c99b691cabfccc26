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

// Some lists the first few of many names.
func Some(names []string) string {
	const most = 5
	if len(names) > most {
		return fmt.Sprintf("%s and %d more", strings.Join(names[:most], ", "), len(names)-most)
	}
	return strings.Join(names, ", ")
}

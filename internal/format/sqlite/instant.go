package sqlite

import (
	"database/sql/driver"
	"fmt"
	"time"
)

// Instant stores a time as Unix nanoseconds, and the zero time as 0.
type Instant struct{ *time.Time }

// Value implements driver.Valuer.
func (i Instant) Value() (driver.Value, error) { return Nanos(*i.Time), nil }

// Nanos returns the number that an Instant stores for a time.
func Nanos(t time.Time) int64 {
	if t.IsZero() {
		return 0
	}
	return t.UnixNano()
}

// Scan implements sql.Scanner.
func (i Instant) Scan(value any) error {
	count, ok := value.(int64)
	if !ok {
		return fmt.Errorf("%w: a time is stored as %T", errDamaged, value)
	}
	*i.Time = time.Time{}
	if count != 0 {
		*i.Time = time.Unix(0, count)
	}
	return nil
}

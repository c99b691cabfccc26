package timeline

import (
	"encoding/json"
	"time"
)

// Seconds is a duration that JSON shows in seconds, to the millisecond.
type Seconds time.Duration

// MarshalJSON implements json.Marshaler.
func (s Seconds) MarshalJSON() ([]byte, error) {
	return json.Marshal(float64(time.Duration(s).Round(time.Millisecond).Milliseconds()) / 1000)
}

// UnmarshalJSON implements json.Unmarshaler.
func (s *Seconds) UnmarshalJSON(text []byte) error {
	var seconds float64
	err := json.Unmarshal(text, &seconds)
	// What a float beyond the range becomes differs between processors.
	const longest = 9e9
	*s = Seconds(min(max(seconds, -longest), longest) * float64(time.Second))
	return err
}

func (s Seconds) String() string { return SayDuration(time.Duration(s)) }

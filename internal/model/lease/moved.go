package lease

import "sublet/internal/model/timeline"

// WarmUp has moved to package study/replay, which this one cannot import.
const WarmUp = 14 * timeline.Day

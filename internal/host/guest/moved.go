package guest

import "sublet/internal/host/proc"

// Descends has moved to package proc.
var Descends = proc.Descends

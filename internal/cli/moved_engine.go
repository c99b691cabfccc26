package cli

import "sublet/internal/engine"

var argumentList = engine.ParseArgs

package cli

import (
	"sublet/internal/agent/pool"
	"sublet/internal/host/guest"
	"sublet/internal/host/self"
	"sublet/internal/host/workingset/peruser"
)

// roles lists the parts that the program plays when it has started itself.
func roles() []self.Role { return append(guest.Roles(), peruser.Role(), pool.KeeperRole()) }

//go:build !unix

package inline

import "net"

// Without a way to see that an idle connection has been closed, Base makes every request.
const canPoll = false

func quiet(net.Conn) bool { return false }

//go:build unix

package inline

import (
	"errors"
	"net"
	"syscall"
)

const canPoll = true

// quiet reports whether an idle connection is still open and has had nothing
// said on it, such as a 408. Nothing watches it meanwhile.
func quiet(socket net.Conn) bool {
	raw, err := socket.(syscall.Conn).SyscallConn()
	if err != nil {
		return false
	}
	var readErr error
	err = raw.Read(func(fd uintptr) bool {
		_, readErr = syscall.Read(int(fd), make([]byte, 1)) // Go's sockets do not block.
		return true
	})
	return err == nil && errors.Is(readErr, syscall.EAGAIN)
}

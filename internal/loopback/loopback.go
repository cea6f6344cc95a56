// Package loopback tells the hosts that need no TLS and no token.
package loopback

import (
	"net/netip"
	"strings"
)

// Is reports whether a host name or address, without a port, can only mean this machine.
func Is(host string) bool {
	ip, _ := netip.ParseAddr(host)
	return ip.IsLoopback() || strings.EqualFold(host, "localhost")
}

package interop

import (
	"testing"

	"github.com/parley-a2a/parley/interop/clients"
	"github.com/parley-a2a/parley/interop/peers"
)

// TestPeers proves the peers' demo agents, apart from Parley: each SDK's client uses that SDK's server.
func TestPeers(t *testing.T) {
	t.Parallel()
	for _, sdk := range append(peers.All, peers.GoCompat, peers.JSCompat) {
		t.Run(sdk.Name, func(t *testing.T) {
			t.Parallel()
			server := peers.Start(t, sdk)
			for _, transport := range sdk.Transports {
				client := clients.New(t, sdk, clients.Target{URL: server.URL, Transport: transport})
				for _, name := range []string{"send and get", "binary file", "message", "fail", "stream", "two turns"} {
					t.Run(transport+"/"+name, func(t *testing.T) {
						t.Parallel()
						sdkScenarios[name](newSDKSession(t, sdk, client, nil))
					})
				}
			}
		})
	}
}

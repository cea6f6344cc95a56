package perimeter_test

import (
	"cmp"
	"context"
	"fmt"
	"net"
	"os"
	"os/exec"
	"path/filepath"
	"testing"
	"time"

	"github.com/parley-a2a/parley"
	"github.com/parley-a2a/parley/a2a"
	"github.com/parley-a2a/parley/client"
	"github.com/parley-a2a/parley/internal/testissuer"
	"github.com/parley-a2a/parley/signing"
)

// nginxConfig leaves buffering and the HTTP version to the upstream at nginx's
// defaults, as most people do.
const nginxConfig = `daemon off; master_process off; pid nginx.pid; error_log stderr;
events {}
http {
  access_log off;
  client_body_temp_path t1; proxy_temp_path t2; fastcgi_temp_path t3; uwsgi_temp_path t4; scgi_temp_path t5;
  server { listen %s; location /agents/echo/ { proxy_pass %s%s; } }
  server { listen %s http2; location / { grpc_pass %s; } }
}`

func TestBehindNginx(t *testing.T) {
	t.Parallel()
	nginx, _ := exec.LookPath("nginx")
	nginx = cmp.Or(nginx, "/usr/sbin/nginx")
	if _, err := os.Stat(nginx); err != nil && os.Getenv("CI") == "" {
		t.Skip("needs nginx")
	}
	for name, slash := range map[string]string{"prefix stripped": "/", "prefix kept": ""} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			web, grpc := freeAddress(t), freeAddress(t)
			public := "http://" + web + "/agents/echo"
			// The turn ends only once its first words have come through the proxy.
			server := listenAs(t, &parley.Card{Name: "Proxied"}, parley.AgentFunc(func(ctx context.Context, t *parley.Turn) error {
				if err := t.WriteText("first"); err != nil {
					return err
				}
				return errOf(t.Receive(ctx))
			}), settings("public-url", public, "grpc-public-address", grpc, "api-keys", "ann:key", "signing-keys", testissuer.KeyFile(t, testissuer.NewKey(t)))...)
			startNginx(t, nginx, fmt.Sprintf(nginxConfig, web, server.URL(), slash, grpc, server.GRPCAddress()), web)

			verifying := client.WithCardVerifier(signing.TrustURL(nil, public+signing.KeysPath).VerifyCard)
			eachSurface(t, func(t *testing.T, s surface) {
				ctx, cancel := context.WithTimeout(t.Context(), time.Minute)
				defer cancel()
				c := s.dial(t, public, client.WithAPIKey("key"), verifying)
				if at := c.Interface().Url; at != grpc && filepath.Dir(at) != filepath.Clean(public+"/a2a") {
					t.Fatalf("the card leads past the proxy, to %s", at)
				}
				var state a2a.State
				for event, err := range c.SendStreamingMessage(ctx, say("hello")) {
					check(t, err)
					if chunk := event.GetArtifactUpdate(); a2a.TextOf(chunk.GetArtifact().GetParts()) == "first" {
						send(t, c, followUp(chunk.TaskId))
					}
					state = event.GetStatusUpdate().GetStatus().GetState()
				}
				if state != a2a.StateCompleted {
					t.Errorf("the stream ended in %v", state)
				}
				nobody := s.dial(t, public)
				for range 20 { // A refusal races with the rest of its request.
					wantErr(t, "no key", errOf(nobody.SendMessage(ctx, say("hello"))), a2a.ErrUnauthenticated)
				}
			})
		})
	}
}

func freeAddress(t *testing.T) string {
	t.Helper()
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	check(t, err)
	defer listener.Close()
	return listener.Addr().String()
}

func startNginx(t *testing.T, nginx, config, address string) {
	t.Helper()
	dir := t.TempDir()
	check(t, os.WriteFile(filepath.Join(dir, "nginx.conf"), []byte(config), 0o600))
	cmd := exec.CommandContext(t.Context(), nginx, "-p", dir, "-c", "nginx.conf", "-e", "stderr")
	cmd.Stderr = t.Output()
	check(t, cmd.Start())
	t.Cleanup(func() { _ = cmd.Wait() })
	for deadline := time.Now().Add(30 * time.Second); time.Now().Before(deadline); time.Sleep(20 * time.Millisecond) {
		if conn, err := net.Dial("tcp", address); err == nil {
			conn.Close()
			return
		}
	}
	t.Fatal("nginx did not start")
}

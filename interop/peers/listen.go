package peers

import (
	"errors"
	"log/slog"
	"net"
	"net/http"
	"sync"
	"time"

	"google.golang.org/grpc"
)

// maxMessage lifts gRPC's limit of 4 MiB, so that large files reach every server.
const maxMessage = 64 << 20

// quiet keeps a2a-go's line for each call out of test output and out of its measured cost.
var quiet = slog.New(slog.DiscardHandler)

// listen opens an HTTP and a gRPC port, lets mount fill them, and serves both.
func listen(mount func(mux *http.ServeMux, rpc *grpc.Server, url, grpcAddr string)) (*Server, error) {
	httpPort, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		return nil, err
	}
	grpcPort, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		return nil, errors.Join(err, httpPort.Close())
	}
	url := "http://" + httpPort.Addr().String()
	mux, rpc := http.NewServeMux(), grpc.NewServer(grpc.MaxRecvMsgSize(maxMessage))
	mount(mux, rpc, url, grpcPort.Addr().String())

	web := &http.Server{Handler: mux, ReadHeaderTimeout: time.Minute}
	// Both return only once they are stopped.
	go func() { _ = web.Serve(httpPort) }()
	go func() { _ = rpc.Serve(grpcPort) }()
	return &Server{URL: url, stop: sync.OnceFunc(func() {
		_ = web.Close()
		rpc.Stop()
	})}, nil
}

# Messages and a client from the standard plugins alone, as any project would make
# them. Paths are relative to the repository's root.
version: v2
inputs:
  - directory: .
    paths: [proto/a2a/v1]
plugins:
  - local: [go, tool, -modfile=tools/go.mod, protoc-gen-go]
    out: .
    opt: &options
      - module=github.com/parley-a2a/parley
      - Ma2a/v1/a2a.proto=github.com/parley-a2a/parley/interop/generated/grpc/a2apb;a2apb
  - local: [go, tool, -modfile=tools/go.mod, protoc-gen-go-grpc]
    out: .
    opt: *options

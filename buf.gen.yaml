version: v2
inputs:
  - directory: proto
plugins:
  # Messages (protoc-gen-go's own generator, but with Parley's registry), and
  # everything else that internal/generator lists.
  - local: [go, run, ./cmd/protoc-gen-parley]
    out: .
    strategy: all
    opt: [module=github.com/parley-a2a/parley, protocol=true]
  # Protobuf bytes without reflection, for the stores.
  - local: [go, tool, -modfile=tools/go.mod, protoc-gen-go-vtproto]
    out: .
    strategy: all
    opt: [module=github.com/parley-a2a/parley, features=marshal+unmarshal+unmarshal_unsafe+size]
    types: [lf.a2a.v1]

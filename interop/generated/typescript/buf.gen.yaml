version: v2
clean: true
inputs:
  - directory: ../../..
    paths: [../../../proto/a2a/v1, ../../../proto/a2a/v03]
plugins:
  - local: protoc-gen-es
    out: src/gen
    include_imports: true
    opt: [target=ts, import_extension=js]

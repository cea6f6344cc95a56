version: 2

project_name: parley

builds:
  - main: ./cmd/parley
    binary: parley
    env: [CGO_ENABLED=0]
    # parley --version and parley new read the tag that -buildvcs records, whatever GOFLAGS says.
    flags: [-trimpath, -buildvcs=true]
    ldflags: [-s -w]
    goos: [linux, darwin, windows]
    goarch: [amd64, arm64]
    mod_timestamp: "{{ .CommitTimestamp }}"

archives:
  - formats: [tar.gz]
    format_overrides:
      - goos: windows
        formats: [zip]
    files: [LICENSE, README.md, CHANGELOG.md]

changelog:
  disable: true

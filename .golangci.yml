version: "2"

run:
  build-tags: [generate, docs]

linters:
  default: standard
  enable:
    - bodyclose
    - copyloopvar
    - durationcheck
    - errname
    - errorlint
    - gocognit
    - gocritic
    - gosec
    - intrange
    - misspell
    - modernize
    - nilnesserr
    - nolintlint
    - revive
    - unconvert
    - unparam
    - usestdlibvars
    - wastedassign
  settings:
    gocognit:
      min-complexity: 30
    gosec:
      excludes:
        - G104 # errcheck covers unchecked errors.
        - G204 # Running a command that the user names is a feature.
        - G304 # So is reading a file that the user names.
    nolintlint:
      allow-unused: true # What gosec reports varies with its version and its cache.
      require-explanation: true
      require-specific: true
  exclusions:
    generated: strict
    presets: [std-error-handling]
    paths: [node_modules]
    rules:
      # Tests use seeded randomness, fixed secrets and long scripts, and their
      # helpers close the bodies that they return.
      - path: _test\.go
        linters: [gosec, gocognit, bodyclose]
      # The benchmark reads and writes only what its user names.
      - path: bench/
        linters: [gosec]

formatters:
  enable: [gofmt, goimports]
  settings:
    goimports:
      local-prefixes: [github.com/parley-a2a/parley]
  exclusions:
    generated: strict
    paths: [node_modules]

issues:
  max-issues-per-linter: 0
  max-same-issues: 0

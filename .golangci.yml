version: "2"

run:
  tests: true
  allow-parallel-runners: true
  timeout: 10m

linters:
  default: standard
  enable:
    - errorlint
    - misspell
    - nolintlint
    - revive
    - unconvert
  settings:
    misspell:
      ignore-rules:
        - rela # ELF's relocations with addends
    nolintlint:
      require-explanation: true
      require-specific: true
  exclusions:
    presets:
      # Close, Remove and printing have nobody to report a failure to.
      - std-error-handling

formatters:
  enable:
    - gofmt

issues:
  max-issues-per-linter: 0
  max-same-issues: 0

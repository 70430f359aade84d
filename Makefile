# demo, test, lint and bench first install what they need, and say so.

GO ?= go
export GO
export CGO_ENABLED ?= 0

.PHONY: build demo test lint bench clean

build:
	CGO_ENABLED=0 $(GO) build -o bin/qtrace ./cmd/qtrace

demo: build
	@scripts/with postgres -- bin/qtrace demo

test:
	@scripts/with postgres postgres18 gcc clang objdump valgrind -- $(GO) test -timeout 20m ./...

lint:
	@scripts/with linter -- golangci-lint run

bench: build
	@scripts/with postgres postgres18 uftrace -- $(GO) run ./internal/bench

clean:
	rm -rf bin

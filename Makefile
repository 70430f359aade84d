# demo, test, lint and bench first install what they need, and say so.

GO ?= go
export GO
export CGO_ENABLED ?= 0

.PHONY: build demo test lint bench clean

build:
	CGO_ENABLED=0 $(GO) build -o bin/qtrace ./cmd/qtrace

# conda-forge's PostgreSQL comes first because it names every function, and Debian's only half.
demo: build
	@scripts/with postgres18 postgres -- sh -c \
		'exec bin/qtrace demo --pg-bin "$$(echo "$$QTRACE_TEST_PG" | tr : "\n" | grep -m1 /postgresql-18/)"'

test:
	@scripts/with postgres postgres18 gcc g++ clang lld objdump valgrind -- $(GO) test -timeout 25m ./...

lint:
	@scripts/with linter -- golangci-lint run

bench: build
	@scripts/with postgres postgres18 uftrace -- $(GO) run ./internal/bench

clean:
	rm -rf bin

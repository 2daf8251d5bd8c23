.PHONY: build test lint fuzz soak bench

build:
	CGO_ENABLED=0 go build -o minh ./cmd/minh

# One package at a time: many of them start a Gitea and several services.
test:
	@.ci/tools
	go test -race -p 1 -timeout 30m ./...

lint:
	@.ci/tools golangci-lint
	go vet ./...
	.cache/bin/golangci-lint run ./...

FUZZTIME ?= 30s
fuzz:
	@for file in $$(git grep -l '^func Fuzz' -- '*_test.go'); do \
		for name in $$(sed -n 's/^func \(Fuzz[A-Za-z]*\).*/\1/p' $$file); do \
			go test ./$$(dirname $$file) -run '^$$' -fuzz "^$$name\$$" -fuzztime $(FUZZTIME) || exit 1; \
		done; \
	done

soak:
	@.ci/tools gitea
	go test ./cmd/minh/e2e/faults -v -run Soak -soak -timeout 0

BENCH ?= .
bench:
	@.ci/tools gitea wrk webhook probot
	go test ./cmd/minh/bench -run '^$$' -bench '$(BENCH)' -benchtime 1x -timeout 1h

package forgejo_test

import (
	"sync"
	"testing"

	"minh/config/testenv"
	"minh/forge/forgejo/giteatest"
	"minh/forge/forgetest"
)

// shared is one Gitea for the whole package, started by the first test that needs it.
var shared struct {
	once   sync.Once
	server *giteatest.Server
	err    error
}

func TestMain(m *testing.M) {
	m.Run()
	if shared.server != nil {
		shared.server.Close()
	}
}

func realGitea(t *testing.T) *giteatest.Server {
	t.Helper()
	binary := testenv.Tool(t, "gitea")
	shared.once.Do(func() { shared.server, shared.err = giteatest.Start(binary) })
	if shared.err != nil {
		t.Fatal(shared.err)
	}
	return shared.server
}

func TestContract(t *testing.T) {
	forgetest.Contract(t, realGitea(t))
}

package gitlab_test

import (
	"errors"
	"testing"

	"minh/forge/forgetest"
	"minh/forge/gitlab/gitlabtest"
	"minh/forge/gitlab/sim"
)

func TestContract(t *testing.T) {
	for name, opts := range map[string]sim.Options{
		"Free":    {Tier: sim.Free},
		"Premium": {Tier: sim.Premium, SubPath: "/gitlab", NoTotals: true},
	} {
		t.Run(name, func(t *testing.T) {
			host, err := gitlabtest.StartWith(opts)
			if err != nil {
				t.Fatal(err)
			}
			t.Cleanup(host.Close)
			forgetest.Contract(t, host)
		})
	}
}

func TestRealGitLab(t *testing.T) {
	host, err := gitlabtest.Real()
	if errors.Is(err, gitlabtest.ErrNoRealGitLab) {
		t.Skip(err)
	}
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(host.Close)
	forgetest.Contract(t, host)
}

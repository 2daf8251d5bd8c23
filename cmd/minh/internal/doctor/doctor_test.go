package doctor

import (
	"errors"
	"testing"

	"minh/config"
)

func TestSandboxOutcomes(t *testing.T) {
	for _, c := range []struct {
		kind config.SandboxKind
		err  error
		root bool
		want Outcome
	}{
		{config.SandboxBubblewrap, nil, true, OK},
		{config.SandboxLandlock, nil, false, OK},
		{config.SandboxLandlock, nil, true, Warn},
		{config.SandboxLandlock, errors.New("not enabled"), true, Fail},
		{config.SandboxNone, nil, false, Warn},
	} {
		var got Check
		e := exam{Options: Options{Config: config.Fixed(config.Default()), Report: func(c Check) { got = c }}}
		if starts := e.sandbox(c.kind, c.err, c.root); got.Outcome != c.want || starts != (c.want != Fail) || (got.Mend == "") != (c.want == OK) {
			t.Errorf("%+v: got %+v, and agents start: %t", c, got, starts)
		}
	}
}

package agent

import (
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"strings"
	"syscall"
	"time"

	"minh/rules"
)

const (
	maxResultFile = 1 << 20
	// atOnce is how soon a silent command must be killed for that to count as a crash on starting.
	atOnce = time.Second
)

// runCommand runs any program, and reads its result file.
func (a attempt) runCommand(ctx context.Context) (outcome, error) {
	// The agent cannot replace the scratch directory itself, so only the last name can be a link.
	resultPath := filepath.Join(a.scratch, "result.json")
	env := map[string]string{"MINH_ROLE": string(a.job.Role), "MINH_TARGET": a.job.Target, "MINH_RESULT": resultPath}
	if a.toolsURL != "" {
		env["MINH_MCP_URL"], env["MINH_MCP_TOKEN"] = a.toolsURL, a.token
	}
	var stdout excerpt
	end, err := a.execute(ctx, process{
		env: env, stdin: strings.TrimPrefix(a.job.System+"\n\n"+a.job.Prompt, "\n\n"), stdout: &stdout,
	})
	if err != nil {
		return outcome{}, err
	}

	rep, err := readReport(resultPath)
	unwritten := errors.Is(err, fs.ErrNotExist)
	var res Result
	switch {
	case end.stopped != "" || end.exit.Signal != 0:
		res.Error = end.describe()
	case err != nil && !unwritten:
		res.Error = "the agent's result file " + err.Error()
	case !end.exit.OK() && (a.job.Role == rules.RoleReview || rep.Success == nil && rep.Error == ""):
		res.Error = end.describe()
	default:
		if rep.Success == nil {
			rep.Success = new(end.exit.OK() && rep.Error == "")
		}
		res = rep.result(a.job.Role)
	}
	res.Turns, res.CostUSD = plausibleTurns(rep.Turns), plausibleCost(rep.CostUSD)
	res.Transcript, res.Stderr = stdout.text(a.text), end.stderr
	silent := unwritten && stdout.total == 0 && end.stderr == ""
	return outcome{Result: res, crashed: end.stopped == "" && end.exit.Signal != 0 && end.took < atOnce && silent}, nil
}

// readReport trusts nothing about the file, which minh opens with rights that the agent lacks.
func readReport(path string) (report, error) {
	notRegular := errors.New("is not a regular file")
	f, err := os.OpenFile(path, os.O_RDONLY|syscall.O_NOFOLLOW|syscall.O_NONBLOCK, 0)
	if errors.Is(err, syscall.ELOOP) {
		return report{}, notRegular
	}
	if err != nil {
		return report{}, fmt.Errorf("cannot be opened: %w", errors.Unwrap(err))
	}
	defer f.Close()
	if info, err := f.Stat(); err != nil || !info.Mode().IsRegular() {
		return report{}, notRegular
	}
	data, err := io.ReadAll(io.LimitReader(f, maxResultFile+1))
	if err != nil {
		return report{}, fmt.Errorf("cannot be read: %w", errors.Unwrap(err))
	}
	if len(data) > maxResultFile {
		return report{}, fmt.Errorf("is larger than %d MiB", maxResultFile>>20)
	}
	return parseReport(data)
}

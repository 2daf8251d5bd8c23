package sim

import (
	"bytes"
	"compress/gzip"
	"errors"
	"fmt"
	"io"
	"maps"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
)

const noCommit = "0000000000000000000000000000000000000000"

func (p *Project) dir() string { return filepath.Join(p.s.opts.Dir, formatID(p.id)+".git") }

// command is git in the project's repository, untouched by the machine's configuration.
func (p *Project) command(args ...string) *exec.Cmd {
	cmd := exec.CommandContext(p.s.ctx, "git", slices.Concat(
		[]string{"-c", "gc.auto=0", "-c", "maintenance.auto=false", "-c", "core.fsync=none"}, args)...)
	cmd.Env = []string{
		"PATH=" + os.Getenv("PATH"), "GIT_DIR=" + p.dir(), "GIT_CONFIG_NOSYSTEM=1", "LC_ALL=C",
		"GIT_AUTHOR_NAME=GitLab", "GIT_AUTHOR_EMAIL=gitlab@example.com",
		"GIT_COMMITTER_NAME=GitLab", "GIT_COMMITTER_EMAIL=gitlab@example.com",
	}
	return cmd
}

// output runs a command without the lock, and returns what it printed less the last newline.
func (p *Project) output(cmd *exec.Cmd) (text string, err error) {
	var stdout, stderr bytes.Buffer
	if cmd.Stderr = &stderr; cmd.Stdout == nil {
		cmd.Stdout = &stdout
	}
	p.s.unlocked(func() { err = cmd.Run() })
	if err != nil {
		return "", fmt.Errorf("git: %w: %s", err, bytes.TrimSpace(stderr.Bytes()))
	}
	return strings.TrimSuffix(stdout.String(), "\n"), nil
}

func (p *Project) git(args ...string) (string, error) { return p.output(p.command(args...)) }

// withRepo runs work that needs the branches to hold still. It makes the repository on first use,
// so that a project without one costs nothing.
func (p *Project) withRepo(work func() error) error {
	if err := p.s.ctx.Err(); err != nil {
		return err
	}
	p.s.work.Add(1)
	defer p.s.work.Done()
	p.s.unlocked(p.repo.Lock)
	defer p.repo.Unlock()
	if p.branches == nil {
		if err := p.initRepo(); err != nil {
			return err
		}
	}
	return work()
}

func (p *Project) initRepo() error {
	if err := os.MkdirAll(p.dir(), 0o700); err != nil {
		return err
	}
	if _, err := p.git("init", "--quiet", "--bare", "--template=", "--initial-branch="+defaultBranch); err != nil {
		return err
	}
	if p.parent != nil {
		if _, err := p.git("fetch", "--quiet", p.parent.dir(), "refs/heads/*:refs/heads/*"); err != nil {
			return err
		}
		p.branches = maps.Clone(p.parent.branches)
		return nil
	}
	first, err := p.write(act{&user{name: "GitLab"}, p.s.now()}, defaultBranch, "", "Initial commit", map[string]string{"README.md": "# " + p.path + "\n"})
	if err == nil {
		p.branches = map[string]string{defaultBranch: first}
	}
	return err
}

// write makes a commit in one run of git.
func (p *Project) write(now act, branch, parent, message string, files map[string]string) (string, error) {
	if branch == "" || strings.ContainsAny(branch, " \n") {
		return "", invalid("The branch name is invalid")
	}
	var script strings.Builder
	fmt.Fprintf(&script, "commit refs/heads/%s\nmark :1\ncommitter %s <%[2]s@example.com> %d +0000\ndata %d\n%s\n",
		branch, now.by.name, now.at.Unix(), len(message), message)
	if parent != "" {
		fmt.Fprintf(&script, "from %s\n", parent)
	}
	quote := strings.NewReplacer(`\`, `\\`, `"`, `\"`, "\n", `\n`)
	for name, content := range files {
		if content == "" {
			fmt.Fprintf(&script, "D \"%s\"\n", quote.Replace(name))
		} else {
			fmt.Fprintf(&script, "M 100644 inline \"%s\"\ndata %d\n%s\n", quote.Replace(name), len(content), content)
		}
	}
	cmd := p.command("-c", "fastimport.unpackLimit=0", "fast-import", "--quiet")
	cmd.Stdin = strings.NewReader(script.String() + "\nget-mark :1\n")
	return p.output(cmd)
}

func (p *Project) commit(now act, branch, start, message string, files map[string]string) (commit string, err error) {
	if !p.mayPush(now.by, branch) {
		return "", &Error{http.StatusForbidden, "403 Forbidden - You are not allowed to push into this branch"}
	}
	err = p.withRepo(func() error {
		parent, exists := p.branches[branch]
		if !exists {
			if parent, exists = p.branches[start]; !exists {
				return invalid("You can only create or edit files when you are on a branch")
			}
		}
		if commit, err = p.write(now, branch, parent, message, files); err != nil {
			return err
		}
		return p.moved(now, branch, commit)
	})
	return commit, err
}

// moved does all that follows a push. An empty commit is a deletion.
func (p *Project) moved(now act, branch, commit string) error {
	before := p.branches[branch]
	if p.branches[branch] = commit; commit == "" {
		delete(p.branches, branch)
	}
	p.announcePush(now, branch, before, commit)
	mrs := slices.Clone(p.mrs)
	if p.parent != nil {
		mrs = append(mrs, p.parent.mrs...)
	}
	for _, it := range mrs {
		switch isSource := it.mr.source == p && it.mr.branch == branch; {
		case it.state != opened:
		case isSource && commit == "":
			it.setState(now, closed, "close")
		case isSource:
			if err := it.pushed(now, commit); err != nil {
				return err
			}
		case it.p == p && it.mr.base == branch:
			it.mr.checked = false
		}
	}
	return nil
}

var errConflict = errors.New("the branches conflict")

// mergeTree merges two commits into a tree. It does without git merge-tree, which needs git 2.38.
func (p *Project) mergeTree(ours, theirs string) (string, error) {
	base, err := p.git("merge-base", ours, theirs)
	switch {
	case err != nil:
		return "", errors.Join(errConflict, err)
	case base == ours:
		return theirs + "^{tree}", nil
	}
	scratch, err := os.MkdirTemp(p.s.opts.Dir, "merge")
	if err != nil {
		return "", err
	}
	defer os.RemoveAll(scratch)
	var tree string
	for _, args := range [][]string{
		{"read-tree", "-i", "-m", "--aggressive", base, ours, theirs},
		{"merge-index", "git-merge-one-file", "-a"},
		{"write-tree"},
	} {
		cmd := p.command(args...)
		cmd.Dir, cmd.Env = scratch, append(cmd.Env, "GIT_WORK_TREE="+scratch, "GIT_INDEX_FILE="+filepath.Join(scratch, ".git-index"))
		if tree, err = p.output(cmd); err != nil {
			return "", errors.Join(errConflict, err)
		}
	}
	return tree, nil
}

// serveGit speaks git's smart HTTP protocol. Any user name goes with a token.
func (s *Server) serveGit(w http.ResponseWriter, r *http.Request) {
	fullPath, service, _ := strings.Cut(strings.TrimPrefix(r.URL.Path, "/"), ".git/")
	advertise := service == "info/refs"
	if advertise {
		service = r.URL.Query().Get("service")
	}
	push := service == "git-receive-pack"
	if !push && service != "git-upload-pack" {
		http.Error(w, "This GitLab is simulated: it has an API and git, but no pages.", http.StatusNotFound)
		return
	}
	_, token, hasToken := r.BasicAuth()
	var reply bytes.Buffer
	input, err := readGitRequest(r)
	if err == nil {
		s.mu.Lock()
		switch p, u := s.project(fullPath), s.tokens[token]; {
		case u == nil && (hasToken || push || p == nil || p.settings.Private):
			w.Header().Set("WWW-Authenticate", `Basic realm="GitLab"`)
			err = refuse(http.StatusUnauthorized)
		case p == nil || !p.visibleTo(u):
			err = missing("Project")
		case push && !p.allows(u, Developer):
			err = refuse(http.StatusForbidden)
		default:
			err = p.withRepo(func() error { return p.exchange(u, service, advertise, input, &reply) })
		}
		s.mu.Unlock()
	}
	if err != nil {
		http.Error(w, err.Error(), statusOf(err))
		return
	}
	kind := "result"
	if advertise {
		kind = "advertisement"
	}
	w.Header().Set("Content-Type", "application/x-"+service+"-"+kind)
	_, _ = reply.WriteTo(w)
}

func readGitRequest(r *http.Request) ([]byte, error) {
	if r.Header.Get("Content-Encoding") != "gzip" {
		return io.ReadAll(r.Body)
	}
	unzipped, err := gzip.NewReader(r.Body)
	if err != nil {
		return nil, err
	}
	return io.ReadAll(unzipped)
}

func (p *Project) exchange(u *user, service string, advertise bool, input []byte, reply *bytes.Buffer) error {
	// Git refuses a push to a hidden ref.
	args := []string{"-c", "uploadpack.allowAnySHA1InWant=true", "-c", "uploadpack.allowFilter=true", "-c", "receive.hideRefs=refs/merge-requests"}
	if !p.mayPush(u, defaultBranch) {
		args = append(args, "-c", "receive.hideRefs=refs/heads/"+defaultBranch)
	}
	args = append(args, strings.TrimPrefix(service, "git-"), "--stateless-rpc")
	if advertise {
		args = append(args, "--advertise-refs")
		fmt.Fprintf(reply, "%04x# service=%s\n0000", len(service)+15, service)
	}
	cmd := p.command(append(args, p.dir())...)
	cmd.Stdin, cmd.Stdout = bytes.NewReader(input), reply
	if _, err := p.output(cmd); err != nil || advertise || service != "git-receive-pack" {
		return err
	}
	return p.noticePush(act{u, p.s.now()})
}

func (p *Project) noticePush(now act) error {
	refs, err := p.git("for-each-ref", "--format=%(refname:strip=2) %(objectname)", "refs/heads")
	if err != nil {
		return err
	}
	after := map[string]string{}
	for branch := range p.branches {
		after[branch] = ""
	}
	for line := range strings.Lines(refs) {
		branch, commit, _ := strings.Cut(strings.TrimSpace(line), " ")
		after[branch] = commit
	}
	for branch, commit := range after {
		if commit != p.branches[branch] {
			err = errors.Join(err, p.moved(now, branch, commit))
		}
	}
	return err
}

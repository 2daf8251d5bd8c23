package checkout

import (
	"testing"

	"minh/config/testenv"
	"minh/forge"
	"minh/forge/forgejo/giteatest"
	"minh/forge/forgetest"
)

func TestOnGitea(t *testing.T) {
	ctx := t.Context()
	gitea := must(giteatest.Start(testenv.Tool(t, "gitea")))
	t.Cleanup(gitea.Close)
	p := gitea.NewProject(t)
	store := must(Open(t.TempDir()))
	w := &world{t: t, Mirror: store.Mirror(project, p.As(forgetest.Bot).Repo().Remote())}

	mr := w.mr("echo ours >README.md")
	wantErr(t, w.Push(ctx, mr.Head, "fix", ""), nil)
	p.As(forgetest.Writer).Push("main", map[string]string{"README.md": "theirs\n"})
	diff := must(w.Inspect(ctx, mr))
	equal(t, diff.Conflict && !diff.Foreign, true)

	commit := w.change("touch new").Commit
	wantErr(t, w.Push(ctx, commit, "fix", ""), ErrMoved)
	stranger := store.Mirror(project, p.As(forgetest.Stranger).Repo().Remote())
	wantErr(t, stranger.Push(ctx, commit, "other", ""), ErrRejected)
	p.As(forgetest.Owner).Protect()
	wantErr(t, w.Push(ctx, commit, "main", must(w.Tip(ctx, "main"))), ErrRejected)

	w.Mirror = store.Mirror(project, forge.Remote{URL: stranger.remote.URL, Token: "wrong-token"})
	wantErr(t, w.Push(ctx, commit, "other", ""), forge.ErrDenied)
}

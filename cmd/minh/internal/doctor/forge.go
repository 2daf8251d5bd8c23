package doctor

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"net/http"
	"slices"
	"strings"

	"minh/config"
	"minh/forge"
	"minh/forge/transport"
	"minh/handlers/janitor"
	"minh/handlers/ops"
	"minh/rules"
)

// Scopes names what minh's token needs.
func Scopes(kind config.ForgeKind) string {
	if kind == config.GitLab {
		return "the scope api"
	}
	return "the scopes write:issue, write:repository, read:user and read:organization"
}

// TokenPage is where a person makes a token.
func TokenPage(kind config.ForgeKind, base string) string {
	if kind == config.GitLab {
		return base + "/-/user_settings/personal_access_tokens"
	}
	return base + "/user/settings/applications"
}

// site is a project under examination.
type site struct {
	exam
	on      config.Forge
	client  forge.Client
	path    string
	repo    forge.Repo
	account string
}

func (e exam) forge(ctx context.Context, f config.Forge) {
	e.about = f.Name + " (" + f.URL + ")"
	hc := transport.NewClient(transport.Options{})
	client := e.Connect(f, f.Token, hc)
	e.Waiting("Asking " + f.URL)
	account, err := client.Me(ctx)
	if !e.judge("token", err, "belongs to "+account, tokenAdvice(f, err)) {
		return
	}
	e.agentTokens(ctx, f, hc)
	hooked := e.webhookSettings(f)
	for _, path := range slices.Sorted(maps.Keys(f.Projects)) {
		s := site{exam: e, on: f, client: client, path: path, repo: client.Repo(path), account: account}
		s.about = f.Name + ":" + path
		info, ok := s.access(ctx)
		if !ok {
			continue
		}
		s.labels(ctx)
		if hooked {
			s.webhook(ctx, info)
		}
		if health := s.health(e.status); health.Repo != "" && !health.HasReports {
			s.say("reports", Warn, janitor.Blind(path), "if another system runs agents here, have it report their tasks; if none does, nothing is missing")
		}
	}
}

func tokenAdvice(f config.Forge, err error) string {
	if errors.Is(err, forge.ErrDenied) {
		return fmt.Sprintf("make a token with %s at %s", Scopes(f.Kind), TokenPage(f.Kind, f.URL))
	}
	return "check the forge's url and kind, and that this machine can reach it"
}

func (e exam) agentTokens(ctx context.Context, f config.Forge, hc *http.Client) {
	for _, a := range e.cfg.Agents {
		if a.Token == "" || !a.Serves(f.Name) {
			continue
		}
		switch account, err := e.Connect(f, a.Token, hc).Me(ctx); {
		case err != nil:
			e.say("token", Fail, fmt.Sprintf("agent %s: %s", a.Name, err), tokenAdvice(f, err))
		case !strings.EqualFold(account, a.User):
			e.say("token", Fail, fmt.Sprintf("agent %s has a token of %s", a.Name, account), "give it one of its own user, "+a.User)
		default:
			e.say("token", OK, fmt.Sprintf("agent %s writes as %s", a.Name, account), "")
		}
	}
}

// writes reports whether minh, as configured, changes projects.
func (e exam) writes() bool {
	return e.cfg.SelfMaintenance.Enabled || e.cfg.Janitor.Enabled && e.cfg.Janitor.Mode == config.AutoHeal
}

// access tries each kind of call that the rules make, and returns false if there is no point in going on.
func (s site) access(ctx context.Context) (forge.Info, bool) {
	info, err := s.repo.Info(ctx)
	role := fmt.Sprintf("give %s write access to the project (Developer on GitLab)", s.account)
	switch {
	case errors.Is(err, forge.ErrNotFound):
		s.say("access", Fail, err.Error(), "check the project's path, and "+role)
		return info, false
	case err != nil:
		s.say("scopes", Fail, err.Error(), tokenAdvice(s.on, err))
		return info, false
	case info.Write:
		s.say("access", OK, s.account+" can write", "")
	case s.writes():
		s.say("access", Fail, s.account+" cannot write", role)
	default:
		s.say("access", Warn, s.account+" cannot write, which is enough only for dry-run", role)
	}

	if _, err = s.repo.Labels(ctx); err == nil {
		_, err = s.repo.LatestMRs(ctx, 1)
	}
	if err == nil {
		_, err = s.repo.Writers(ctx)
	}
	good := "the token can read all that the rules need"
	if err == nil && info.Write && s.writes() {
		// Forges check the scope before they look for the comment, and no comment has this id.
		good = "the token can read all that the rules need, and write to issues"
		if denied := s.repo.EditComment(ctx, forge.IssueTarget(0), 0, "scope check"); errors.Is(denied, forge.ErrDenied) {
			err = denied
		}
	}
	return info, s.judge("scopes", err, good, tokenAdvice(s.on, err))
}

// wantedLabels are those that minh puts on issues, and those that people need in order to steer it.
func (s site) wantedLabels() []string {
	labels := []string{rules.LabelParked, rules.LabelIgnore}
	if settings := s.cfg.For(s.on.Name, s.path); settings.Enabled {
		labels = append(append(labels, rules.LabelGenerated), settings.Labels...)
		for _, a := range s.cfg.Agents {
			if a.Serves(s.on.Name) {
				labels = append(labels, a.Labels...)
			}
		}
	}
	return labels
}

func (s site) labels(ctx context.Context) {
	have, err := s.repo.Labels(ctx)
	var missing forge.Names
	for _, label := range s.wantedLabels() {
		if !have.Has(label) && !missing.Has(label) {
			missing = append(missing, label)
		}
	}
	list := strings.Join(missing, ", ")
	switch {
	case err != nil || missing == nil:
		s.judge("labels", err, "all there", tokenAdvice(s.on, err))
		return
	case !s.Fix:
		s.say("labels", Warn, "missing "+list, "run minh doctor --fix")
		return
	}
	for _, label := range missing {
		if err := s.repo.CreateLabel(ctx, label); err != nil {
			s.say("labels", Fail, err.Error(), fmt.Sprintf("create %s by hand, or give %s write access and a token with %s", list, s.account, Scopes(s.on.Kind)))
			return
		}
	}
	s.say("labels", Fixed, "created "+list, "")
}

// health is the project's part of a status, or zero.
func (s site) health(status ops.Status) ops.ProjectHealth {
	for _, p := range status.Projects {
		if p.Forge == s.on.Name && strings.EqualFold(p.Repo, s.path) {
			return p
		}
	}
	return ops.ProjectHealth{}
}

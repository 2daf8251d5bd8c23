package forgejo

import (
	"context"
	"errors"
	"fmt"
	"slices"

	"code.gitea.io/sdk/gitea"

	"minh/forge"
)

// Writers starts from those who can be assigned, the one list that any token may read. In an
// organisation that list also holds teams that cannot push, whose members must not be trusted.
func (r *repo) Writers(ctx context.Context) (forge.Names, error) {
	users, err := call(ctx, r, "list the writers", func(a api) ([]*gitea.User, *gitea.Response, error) {
		return a.GetAssignees(r.owner, r.name)
	})
	assignable := forge.Names(each(users, login))
	if err != nil || assignable.Has(r.owner) { // a person's project has no teams
		return assignable, err
	}
	teams, err := call(ctx, r, "list the teams", func(a api) ([]*gitea.Team, *gitea.Response, error) {
		return a.GetRepoTeams(r.owner, r.name)
	})
	if errors.Is(err, forge.ErrRefused) { // a person's after all
		return assignable, nil
	}
	if err != nil {
		return nil, err
	}
	all := each(teams, value)
	i := slices.IndexFunc(all, assignableWithoutPushing)
	if i < 0 {
		return assignable, nil
	}
	writers, err := r.sift(ctx, assignable, all)
	if errors.Is(err, forge.ErrDenied) {
		return nil, fmt.Errorf("to tell writers from the team %q, which cannot push, the token's account must own the organisation, "+
			"or administer the project and be in each team that pushes: %w", all[i].Name, err)
	}
	return writers, err
}

func writes(mode gitea.AccessMode) bool {
	return mode == gitea.AccessModeWrite || mode == gitea.AccessModeAdmin || mode == gitea.AccessModeOwner
}

func pushes(team gitea.Team) bool {
	return team.Permission == gitea.AccessModeAdmin || team.Permission == gitea.AccessModeOwner ||
		writes(gitea.AccessMode(team.UnitsMap[string(gitea.RepoUnitCode)]))
}

func assignableWithoutPushing(team gitea.Team) bool {
	for unit, mode := range team.UnitsMap {
		if writes(gitea.AccessMode(mode)) || unit == string(gitea.RepoUnitPulls) && mode == string(gitea.AccessModeRead) {
			return !pushes(team)
		}
	}
	return false
}

// sift keeps the accounts that can push, at the cost of a request for each.
func (r *repo) sift(ctx context.Context, accounts forge.Names, teams []gitea.Team) (writers forge.Names, err error) {
	for _, account := range accounts {
		rights, err := call(ctx, r, "read an account's rights", func(a api) (*gitea.CollaboratorPermissionResult, *gitea.Response, error) {
			return a.CollaboratorPermission(r.owner, r.name, account)
		})
		if err != nil {
			return nil, err
		}
		if writes(value(rights).Permission) {
			writers = append(writers, account)
		}
	}
	for _, team := range teams {
		// An account's rights show only a team's lowest, so they hide one that pushes but only reads the wiki.
		if !pushes(team) || writes(team.Permission) {
			continue
		}
		members, err := (&list[gitea.User]{
			what: fmt.Sprintf("list the team %q", team.Name),
			page: func(a api, o gitea.ListOptions) ([]*gitea.User, *gitea.Response, error) {
				return a.ListTeamMembers(team.ID, gitea.ListTeamMembersOptions{ListOptions: o})
			},
		}).read(ctx, r)
		if err != nil {
			return nil, err
		}
		writers = append(writers, each(members, login)...)
	}
	return slices.DeleteFunc(accounts, func(account string) bool { return !writers.Has(account) }), nil
}

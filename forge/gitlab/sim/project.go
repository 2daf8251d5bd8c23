package sim

import (
	"maps"
	"path"
	"slices"
	"strconv"
	"strings"
	"sync"
	"time"
)

// Role is an access level.
type Role int

// The roles.
const (
	Guest      Role = 10
	Reporter   Role = 20
	Developer  Role = 30
	Maintainer Role = 40
	Owner      Role = 50
)

const defaultBranch = "main"

type group struct {
	id      int64
	path    string
	members map[*user]Role
}

// Settings are a project's switches. The zero value is a public project in which developers may merge.
type Settings struct {
	Private         bool
	ProtectMain     bool // only maintainers push to main or merge into it
	NoAutoClose     bool // a merge closes no issue
	RequirePipeline bool // a merge needs a green head pipeline
	ResetApprovals  bool // a push drops approvals; Premium only
}

// Project is one project, with a README.md on its default branch, main.
type Project struct {
	s        *Server
	id       int64
	path     string
	settings Settings
	members  map[*user]Role
	parent   *Project // what it is a fork of

	labels    []string
	issues    []*item // by iid less one; nil once deleted
	mrs       []*item
	comments  []*note
	pipelines []*pipeline
	hooks     []*hook

	repo     *sync.Mutex       // orders the git work of a project and its forks; taken before Server.mu
	branches map[string]string // nil until the repository is first needed
}

// NewProject makes a project, and the groups above it, unless it exists.
func (s *Server) NewProject(fullPath string, settings Settings) *Project {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.newProject(fullPath, settings)
}

func (s *Server) newProject(fullPath string, settings Settings) *Project {
	if p := s.project(fullPath); p != nil {
		return p
	}
	p := &Project{s: s, id: s.nextID(), path: fullPath, settings: settings, members: map[*user]Role{}, repo: new(sync.Mutex)}
	s.projects[strings.ToLower(fullPath)], s.projects[formatID(p.id)] = p, p
	return p
}

// Project finds a project, or returns nil.
func (s *Server) Project(fullPath string) *Project {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.project(fullPath)
}

func (s *Server) project(pathOrID string) *Project { return s.projects[strings.ToLower(pathOrID)] }

// group finds a group or makes it.
func (s *Server) group(fullPath string) *group {
	if s.groups[fullPath] == nil {
		g := &group{id: s.nextID(), path: fullPath, members: map[*user]Role{}}
		s.groups[fullPath], s.groups[formatID(g.id)] = g, g
	}
	return s.groups[fullPath]
}

// SetMember gives an account a role in a project or, if there is none at that path, in a group.
func (s *Server) SetMember(fullPath, account string, role Role) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if p := s.project(fullPath); p != nil {
		p.members[s.account(account)] = role
		return
	}
	s.group(fullPath).members[s.account(account)] = role
}

// Path is the project's full path.
func (p *Project) Path() string {
	p.s.mu.Lock()
	defer p.s.mu.Unlock()
	return p.path
}

// Configure replaces the project's settings.
func (p *Project) Configure(settings Settings) {
	p.s.mu.Lock()
	defer p.s.mu.Unlock()
	p.settings = settings
}

// Rename moves the project. Reads of its old path are redirected, and writes refused.
func (p *Project) Rename(fullPath string) {
	p.s.mu.Lock()
	defer p.s.mu.Unlock()
	p.path, p.s.projects[strings.ToLower(fullPath)] = fullPath, p
}

// Age moves all that has happened in the project, commit dates aside, into the past. It sends no webhook.
func (p *Project) Age(by time.Duration) {
	p.s.mu.Lock()
	defer p.s.mu.Unlock()
	age := func(times ...*time.Time) {
		for _, t := range times {
			if !t.IsZero() {
				*t = t.Add(-by)
			}
		}
	}
	for _, it := range slices.Concat(p.issues, p.mrs) {
		if it == nil {
			continue
		}
		age(&it.created, &it.updated, &it.ended)
		for _, n := range it.notes {
			age(&n.created, &n.updated)
		}
		for _, e := range slices.Concat(it.stateEvents, it.labelEvents) {
			age(&e.at)
		}
		if it.mr != nil {
			for _, v := range it.mr.versions {
				age(&v.at)
			}
		}
	}
	for _, pl := range p.pipelines {
		age(&pl.created)
	}
}

func (p *Project) webURL() string { return p.s.url + "/" + p.path }

// memberships lists the project's own members, then those of each group above it.
func (p *Project) memberships() []map[*user]Role {
	all := []map[*user]Role{p.members}
	for dir := path.Dir(p.path); dir != "." && dir != "/"; dir = path.Dir(dir) {
		if g := p.s.groups[dir]; g != nil {
			all = append(all, g.members)
		}
	}
	return all
}

func highest(u *user, memberships []map[*user]Role) (role Role) {
	for _, members := range memberships {
		role = max(role, members[u])
	}
	return role
}

func (p *Project) allMembers() []*user {
	all := map[*user]Role{}
	for _, members := range p.memberships() {
		maps.Copy(all, members)
	}
	return slices.SortedFunc(maps.Keys(all), func(a, b *user) int { return int(a.id - b.id) })
}

func (p *Project) allows(u *user, least Role) bool {
	return u != nil && (u.admin || highest(u, p.memberships()) >= least)
}

func (p *Project) visibleTo(u *user) bool { return !p.settings.Private || p.allows(u, Guest) }

func (p *Project) mayPush(u *user, branch string) bool {
	if branch == defaultBranch && p.settings.ProtectMain {
		return p.allows(u, Maintainer)
	}
	return p.allows(u, Developer)
}

func formatID(id int64) string { return strconv.FormatInt(id, 10) }

package sim

import (
	"cmp"
	"net/http"
	"path"
	"slices"
	"strings"
)

func getVersion(c *call) (any, error) {
	return object{"version": release, "revision": "simulated", "enterprise": c.s.premium()}, nil
}

func getUser(c *call) (any, error) {
	return struct {
		*userBody
		Admin bool `json:"is_admin,omitempty"`
	}{c.s.showUser(c.by), c.by.admin}, nil
}

func listUsers(c *call) (any, error) {
	found := without([]*user{c.s.users[strings.ToLower(c.get("username"))]}, []*user{nil})
	return each(page(c, found), c.s.showUser), nil
}

func createUser(c *call) (any, error) {
	switch {
	case !c.by.admin:
		return nil, refuse(http.StatusForbidden)
	case c.s.users[strings.ToLower(c.get("username"))] != nil:
		return nil, &Error{http.StatusConflict, "Username has already been taken"}
	}
	return c.s.showUser(c.s.account(c.get("username"))), nil
}

func createToken(c *call) (any, error) {
	u := c.s.userByID(c.pathID("user_id"))
	switch {
	case !c.by.admin:
		return nil, refuse(http.StatusForbidden)
	case u == nil:
		return nil, missing("User")
	}
	return object{"id": c.s.nextID(), "user_id": u.id, "token": c.s.newToken(u)}, nil
}

// ownGroup finds a group that the caller may add to.
func (c *call) ownGroup(id string) (*group, error) {
	g := c.s.groups[id]
	if g == nil {
		return nil, missing("Group")
	}
	if !(&Project{s: c.s, path: g.path + "/new"}).allows(c.by, Maintainer) {
		return nil, refuse(http.StatusForbidden)
	}
	return g, nil
}

func createGroup(c *call) (any, error) {
	fullPath := c.get("path")
	if c.params.Has("parent_id") {
		parent, err := c.ownGroup(c.get("parent_id"))
		if err != nil {
			return nil, err
		}
		fullPath = path.Join(parent.path, fullPath)
	}
	if c.s.groups[fullPath] != nil {
		return nil, invalid("path has already been taken")
	}
	g := c.s.group(fullPath)
	g.members[c.by] = Owner
	return object{"id": g.id, "full_path": g.path}, nil
}

func addGroupMember(c *call) (any, error) {
	g, err := c.ownGroup(c.r.PathValue("group_id"))
	if err != nil {
		return nil, err
	}
	u := c.s.userByID(int64(c.number("user_id")))
	if u == nil {
		return nil, missing("User")
	}
	g.members[u] = Role(c.number("access_level"))
	return c.s.showUser(u), nil
}

func createProject(c *call) (any, error) {
	g, err := c.ownGroup(c.get("namespace_id"))
	if err != nil {
		return nil, err
	}
	fullPath := path.Join(g.path, c.get("path"))
	if c.s.project(fullPath) != nil {
		return nil, invalid("path has already been taken")
	}
	return c.s.newProject(fullPath, Settings{Private: c.get("visibility") != "public", ProtectMain: true}).show(c.by), nil
}

func getProject(c *call) (any, error) { return c.p.show(c.by), nil }

func forkProject(c *call) (body any, err error) {
	err = c.p.withRepo(func() error {
		fullPath := c.by.name + "/" + cmp.Or(c.get("path"), c.p.name())
		if c.s.project(fullPath) != nil {
			return &Error{http.StatusConflict, "Project namespace name has already been taken"}
		}
		fork := c.s.newProject(fullPath, Settings{Private: c.p.settings.Private})
		fork.parent, fork.repo, fork.members[c.by] = c.p, c.p.repo, Owner
		body = fork.show(c.by)
		return fork.initRepo()
	})
	return body, err
}

func (p *Project) showMember(u *user) any {
	return struct {
		*userBody
		Role Role `json:"access_level"`
	}{p.s.showUser(u), highest(u, p.memberships())}
}

func listMembers(c *call) (any, error) { return each(page(c, c.p.allMembers()), c.p.showMember), nil }

func getMember(c *call) (any, error) {
	u := c.s.userByID(c.pathID("user_id"))
	if highest(u, c.p.memberships()) == 0 {
		return nil, missing("Member")
	}
	return c.p.showMember(u), nil
}

func showLabel(name string) object { return object{"name": name, "color": "#6699cc"} }

func listLabels(c *call) (any, error) {
	search := strings.ToLower(c.get("search"))
	found := where(c.p.labels, func(name string) bool { return strings.Contains(strings.ToLower(name), search) })
	slices.Sort(found)
	return each(page(c, found), showLabel), nil
}

func createLabel(c *call) (any, error) {
	name := c.get("name")
	switch {
	case name == "" || strings.Contains(name, ","):
		return nil, invalid("title is invalid")
	case slices.Contains(c.p.labels, name):
		return nil, &Error{http.StatusConflict, "Label already exists"}
	}
	c.p.labels = append(c.p.labels, name)
	return showLabel(name), nil
}

func protectMain(c *call) (any, error) {
	if c.p.settings.ProtectMain {
		return nil, &Error{http.StatusConflict, "Protected branch 'main' already exists"}
	}
	c.p.settings.ProtectMain = true
	return object{"name": defaultBranch}, nil
}

func unprotectMain(c *call) (any, error) {
	if !c.p.settings.ProtectMain {
		return nil, refuse(http.StatusNotFound)
	}
	c.p.settings.ProtectMain = false
	return nil, nil
}

func listHooks(c *call) (any, error) { return each(page(c, c.p.hooks), c.s.showHook), nil }

func (c *call) hook() (*hook, error) {
	i := slices.IndexFunc(c.p.hooks, func(h *hook) bool { return h.id == c.pathID("hook_id") })
	if i < 0 {
		return nil, missing("Hook")
	}
	return c.p.hooks[i], nil
}

func (c *call) fillHook(h *hook) error {
	next := h.Hook
	if next.URL != c.get("url") {
		next.URL, next.Token = c.get("url"), "" // a new address wipes the token
	}
	next.Token = *cmp.Or(c.optional("token"), &next.Token)
	next.SigningToken = *cmp.Or(c.optional("signing_token"), &next.SigningToken)
	if next.SigningToken != "" && next.signingKey() == nil {
		return &Error{http.StatusUnprocessableEntity, "signing_token is invalid"}
	}
	h.Hook = next
	h.triggers = where(triggerNames, func(name string) bool {
		return c.flag(name) || !c.params.Has(name) && slices.Contains(h.triggers, name)
	})
	return nil
}

func createHook(c *call) (any, error) {
	h := &hook{id: c.s.nextID(), triggers: []string{onPush.name}}
	if err := c.fillHook(h); err != nil {
		return nil, err
	}
	c.p.hooks = append(c.p.hooks, h)
	return c.s.showHook(h), nil
}

func updateHook(c *call) (any, error) {
	h, err := c.hook()
	if err != nil {
		return nil, err
	}
	err = c.fillHook(h)
	return c.s.showHook(h), err
}

func deleteHook(c *call) (any, error) {
	h, err := c.hook()
	c.p.hooks = without(c.p.hooks, []*hook{h})
	return nil, err
}

func testHook(c *call) (any, error) {
	h, err := c.hook()
	if err != nil {
		return nil, err
	}
	head := c.p.branches[defaultBranch]
	body := c.p.encodeEvent(c.p.pushPayload(c.by, defaultBranch, head, head))
	if c.s.unlocked(func() { err = c.s.deliver(h, onPush.event, body) }); err != nil {
		return nil, &Error{http.StatusUnprocessableEntity, err.Error()}
	}
	return object{"message": "201 Created"}, nil
}

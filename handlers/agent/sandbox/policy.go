package sandbox

import (
	"fmt"
	"io/fs"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"
)

// Policy is the files that a program may reach, besides the system's own. A path that does not
// exist is passed over.
type Policy struct {
	Read, Write []string
	// Hide is cut out of any path that holds it. A path that lies inside it can still be given.
	Hide []string
}

// Validate reports whether the policy can be enforced.
func (p Policy) Validate() error {
	_, err := Policy{Write: p.Write, Hide: p.Hide}.resolve()
	return err
}

// grant is a file or tree, named without symbolic links.
type grant struct {
	Path  string
	Write bool
}

// view is a policy in terms that both sandboxes can enforce.
type view struct {
	grants []grant // parents first
	// links are the symbolic links outside the grants through which those were named.
	links map[string]string
}

func (p Policy) resolve() (view, error) {
	v := view{links: map[string]string{}}
	var hidden []string
	for _, path := range p.Hide {
		if path == "" {
			continue
		}
		actual, _ := follow(path, map[string]string{})
		hidden = append(hidden, actual)
	}
	for _, path := range slices.Concat(systemPaths(), p.Read) {
		if actual, ok := follow(path, v.links); ok {
			v.grantAround(actual, hidden)
		}
	}
	for _, path := range p.Write {
		actual, ok := follow(path, v.links)
		if !ok {
			continue
		}
		if i := slices.IndexFunc(hidden, func(h string) bool { return within(h, actual) }); i >= 0 {
			return view{}, fmt.Errorf("agents may not write to %s, because it holds %s", path, hidden[i])
		}
		v.grants = append(v.grants, grant{Path: actual, Write: true})
	}
	v.simplify()
	return v, nil
}

// grantAround makes a path readable, or, if it holds something hidden, each of its other entries.
// Unlike a mount over the secret, this still holds when an editor replaces the file.
func (v *view) grantAround(path string, hidden []string) {
	if slices.Contains(hidden, path) {
		return
	}
	if !slices.ContainsFunc(hidden, func(h string) bool { return within(h, path) }) {
		v.grants = append(v.grants, grant{Path: path})
		return
	}
	entries, _ := os.ReadDir(path)
	for _, entry := range entries {
		child := filepath.Join(path, entry.Name())
		if entry.Type()&fs.ModeSymlink == 0 {
			v.grantAround(child, hidden)
		} else if target, err := os.Readlink(child); err == nil {
			v.links[child] = target
		}
	}
}

// simplify drops whatever another grant already gives.
func (v *view) simplify() {
	slices.SortStableFunc(v.grants, func(a, b grant) int { return strings.Compare(a.Path, b.Path) })
	var kept []grant
	given := func(path string, write bool) bool {
		return slices.ContainsFunc(kept, func(g grant) bool { return within(path, g.Path) && (g.Write || !write) })
	}
	for _, g := range v.grants {
		if !given(g.Path, g.Write) {
			kept = append(kept, g)
		}
	}
	v.grants = kept
	maps.DeleteFunc(v.links, func(path, _ string) bool { return given(path, false) })
}

// maxLinks is the kernel's limit on the symbolic links in one path.
const maxLinks = 40

// follow is filepath.EvalSymlinks, but notes each link on the way, and resolves as much of a
// missing path as exists.
func follow(path string, links map[string]string) (actual string, exists bool) {
	path, err := filepath.Abs(path)
	if err != nil {
		return "", false
	}
	actual = "/"
	rest := strings.Split(path, "/")
	for hops := 0; len(rest) > 0; {
		next := filepath.Join(actual, rest[0])
		rest = rest[1:]
		info, err := os.Lstat(next)
		if err != nil || hops > maxLinks {
			return filepath.Join(next, filepath.Join(rest...)), false
		}
		if info.Mode()&fs.ModeSymlink == 0 {
			actual = next
			continue
		}
		target, err := os.Readlink(next)
		if err != nil {
			return next, false
		}
		hops++
		links[next] = target
		if filepath.IsAbs(target) {
			actual = "/"
		}
		rest = append(strings.Split(target, "/"), rest...)
	}
	return actual, true
}

// within reports whether path is dir or lies beneath it. Both are clean and absolute.
func within(path, dir string) bool {
	rest, ok := strings.CutPrefix(path, dir)
	return ok && (rest == "" || rest[0] == '/' || dir == "/")
}

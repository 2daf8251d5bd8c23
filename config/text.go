package config

import (
	"errors"
	"fmt"
	"net"
	"net/url"
	"path/filepath"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"unicode"

	"github.com/bmatcuk/doublestar/v4"
)

const (
	namePattern   = `^[A-Za-z0-9][A-Za-z0-9_-]{0,62}$`
	maxGlobLength = 1024
)

var (
	validName     = regexp.MustCompile(namePattern)
	validVariable = regexp.MustCompile(`^` + variableName + `$`)
	validProject  = regexp.MustCompile(`^[\w.+-]+(/[\w.+-]+)+$`)
)

// clean checks a string against its field's meaning, and returns it in its one spelling.
func (l *loader) clean(text string, f field, at origin) (string, error) {
	if strings.ContainsRune(text, 0) {
		return "", errors.New("cannot hold a NUL character")
	}
	if f.is == isVerbatim || f.is == isArgv {
		return text, nil
	}
	text = strings.TrimSpace(text)
	if strings.ContainsFunc(text, unicode.IsControl) {
		return "", errors.New("cannot hold a line break or other control character")
	}
	if len(f.oneOf) > 0 {
		return choose(text, "value", f.oneOf)
	}
	switch f.is {
	case isAccount:
		return strings.TrimPrefix(text, "@"), nil
	case isAddress:
		return text, checkAddress(text)
	case isGlob:
		return cleanGlob(text)
	case isName:
		return text, match(validName, text, "want up to 63 letters, digits, - and _, as the name is part of the webhook's URL")
	case isNATS:
		_, err := natsServers(text)
		return text, err
	case isPath:
		return l.cleanPath(text, at)
	case isProject:
		return cleanProject(text)
	case isRule:
		return choose(text, "rule", l.rules)
	case isURL:
		return cleanURL(text)
	case isVariable:
		return text, match(validVariable, text, "a variable's name can hold only letters, digits and _")
	}
	return text, nil
}

func match(pattern *regexp.Regexp, text, otherwise string) error {
	if pattern.MatchString(text) {
		return nil
	}
	return errors.New(otherwise)
}

func choose(text, what string, valid []string) (string, error) {
	if lower := strings.ToLower(text); slices.Contains(valid, lower) {
		return lower, nil
	}
	return "", fmt.Errorf("unknown %s%s%s (one of %s)", what, quoted(text), suggest(text, valid), strings.Join(valid, ", "))
}

func checkAddress(text string) error {
	if _, port, err := net.SplitHostPort(text); err != nil || !validPort(port) {
		return errors.New("want host:port, such as 127.0.0.1:8080 or :8080")
	}
	return nil
}

func validPort(port string) bool {
	_, err := strconv.ParseUint(port, 10, 16)
	return err == nil
}

func hasHost(u *url.URL) bool { return u.Hostname() != "" && (u.Port() == "" || validPort(u.Port())) }

// cleanURL never passes on the parser's error, which quotes the URL and any password in it.
func cleanURL(text string) (string, error) {
	if text == "" {
		return "", nil
	}
	u, err := url.Parse(text)
	switch {
	case err != nil || u.Scheme != "http" && u.Scheme != "https" || !hasHost(u):
		return "", errors.New("want a URL that starts with https:// or http://")
	case u.User != nil:
		return "", errors.New("the URL cannot hold a user name or password")
	case strings.ContainsAny(text, "?#"):
		return "", errors.New("the URL cannot have a query or fragment")
	}
	return strings.TrimRight(u.String(), "/"), nil
}

// natsServers reads nats.url as the NATS client does.
func natsServers(text string) ([]*url.URL, error) {
	if text == "" {
		return nil, nil
	}
	var servers []*url.URL
	for server := range strings.SplitSeq(text, ",") {
		if server = strings.TrimSpace(server); !strings.Contains(server, "://") {
			server = "nats://" + server
		}
		u, err := url.Parse(server)
		if err != nil || !hasHost(u) || !slices.Contains([]string{"nats", "tls", "ws", "wss"}, u.Scheme) {
			return nil, errors.New("want URLs such as nats://user:password@host:4222, with any punctuation in the password percent-encoded")
		}
		servers = append(servers, u)
	}
	return servers, nil
}

func cleanProject(text string) (string, error) {
	path := strings.TrimSuffix(strings.Trim(text, "/"), ".git")
	dots := slices.ContainsFunc(strings.Split(path, "/"), func(part string) bool { return part == "." || part == ".." || part == "-" })
	if dots || !validProject.MatchString(path) {
		return "", fmt.Errorf("the project%s is not a path such as acme/api", quoted(text))
	}
	return path, nil
}

// cleanGlob accepts /dir and dir/ as .gitignore spells them; left as they are, they would match nothing.
func cleanGlob(text string) (string, error) {
	if strings.HasPrefix(text, "!") {
		return "", errors.New("a glob cannot be negated")
	}
	if strings.HasSuffix(text, "/") {
		text += "**"
	}
	text = strings.TrimLeft(strings.TrimPrefix(text, "./"), "/")
	if len(text) > maxGlobLength || !doublestar.ValidatePattern(text) {
		return "", errors.New("not a valid glob; check its brackets and braces")
	}
	return text, nil
}

// cleanPath makes a path absolute: from the file's directory if the file has it, else from the working directory.
func (l *loader) cleanPath(text string, at origin) (string, error) {
	switch {
	case text == "":
		return "", nil
	case text == "~" || strings.HasPrefix(text, "~/"):
		if l.env["HOME"] == "" {
			return "", errors.New("~ needs the environment variable HOME")
		}
		text = filepath.Join(l.env["HOME"], text[1:])
	case at.variable == "" && !filepath.IsAbs(text):
		text = filepath.Join(filepath.Dir(l.file), text)
	}
	return filepath.Abs(text)
}

package config

import (
	"encoding/base64"
	"encoding/json"
	"maps"
	"net/url"
	"regexp"
	"slices"
	"strings"
)

// minSecretLength keeps a value such as "a" or "test" from blotting out ordinary text.
const minSecretLength = 6

var secretVariable = regexp.MustCompile(`(?i)token|secret|passw|credential|(^|_)key$`)

// Secrets lists every secret in the settings. Values of sandbox.env count if their names suggest it.
func (c *Config) Secrets() []Secret {
	all := []Secret{
		c.APIToken, c.Model.APIKey, c.Model.OAuthToken, c.Docs.Weaviate.APIKey,
		c.Slack.BotToken, c.Slack.SigningSecret, c.Slack.AppToken,
	}
	// An address alone is no secret, and errors are clearer with it.
	if strings.Contains(c.NATS.URL.Reveal(), "@") {
		all = append(all, c.NATS.URL)
	}
	for _, f := range c.Forges {
		all = append(append(all, f.Token), f.WebhookSecret...)
	}
	for _, a := range c.Agents {
		all = append(all, a.Token)
	}
	for _, name := range slices.Sorted(maps.Keys(c.Sandbox.Env)) {
		if secretVariable.MatchString(name) {
			all = append(all, Secret(c.Sandbox.Env[name]))
		}
	}
	return slices.DeleteFunc(all, func(s Secret) bool { return s == "" })
}

// Redactor masks secrets in text. It never changes, so it is safe for concurrent use.
type Redactor struct{ forms []string }

// NewRedactor covers each secret as it is, URL-encoded, JSON-escaped and in base64,
// and likewise the password or token inside a secret that is a NATS URL.
func NewRedactor(secrets ...Secret) *Redactor { return new(Redactor).with(secrets...) }

func (r *Redactor) with(secrets ...Secret) *Redactor {
	forms := slices.Clone(r.forms)
	for _, secret := range secrets {
		for _, s := range append(passwords(secret.Reveal()), secret.Reveal()) {
			if len(s) >= minSecretLength {
				forms = append(forms, spellings(s)...)
			}
		}
	}
	slices.Sort(forms)
	return &Redactor{slices.Compact(forms)}
}

func passwords(urls string) []string {
	var found []string
	servers, _ := natsServers(urls)
	for _, u := range servers {
		password, ok := u.User.Password()
		if !ok {
			password = u.User.Username() // a lone user name is a token
		}
		found = append(found, password)
	}
	return found
}

func spellings(s string) []string {
	query := url.QueryEscape(s)
	forms := []string{s, query, strings.ReplaceAll(query, "+", "%20"), url.PathEscape(s), url.User(s).String()}
	for _, escapeHTML := range []bool{true, false} {
		var b strings.Builder
		enc := json.NewEncoder(&b)
		enc.SetEscapeHTML(escapeHTML)
		_ = enc.Encode(s) // a string always encodes
		inner := b.String()[len(`"`) : b.Len()-len("\"\n")]
		forms = append(forms, inner, strings.ReplaceAll(inner, "/", `\/`))
	}
	for _, enc := range []*base64.Encoding{base64.StdEncoding, base64.URLEncoding} {
		forms = append(forms, enc.EncodeToString([]byte(s)))
		// Inside longer data, such as Basic credentials, a secret starts at one of three offsets.
		// Keep the characters that depend on it alone.
		for offset := range 3 {
			encoded := enc.EncodeToString(append(make([]byte, offset), s...))
			forms = append(forms, encoded[(offset*8+5)/6:(offset+len(s))*8/6])
		}
	}
	return forms
}

// String returns s with each secret replaced by Mask. Secrets that overlap become one Mask.
func (r *Redactor) String(s string) string {
	if r == nil {
		return s
	}
	type span struct{ start, end int }
	var spans []span
	for _, form := range r.forms {
		for from := 0; ; from++ {
			i := strings.Index(s[from:], form)
			if i < 0 {
				break
			}
			from += i
			spans = append(spans, span{from, from + len(form)})
		}
	}
	if spans == nil {
		return s
	}
	slices.SortFunc(spans, func(a, b span) int { return a.start - b.start })
	var b strings.Builder
	done := 0
	for _, sp := range spans {
		if sp.start >= done {
			b.WriteString(s[done:sp.start])
			b.WriteString(Mask)
		}
		done = max(done, sp.end)
	}
	b.WriteString(s[done:])
	return b.String()
}

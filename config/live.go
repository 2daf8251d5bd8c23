package config

import (
	"fmt"
	"log/slog"
	"reflect"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
)

// Live holds the settings in force and replaces them on a reload. It is safe for concurrent use.
type Live struct {
	src      *Source // nil if fixed
	log      *slog.Logger
	current  atomic.Pointer[Config]
	redactor atomic.Pointer[Redactor]

	reloading sync.Mutex // held for a whole reload, so that listeners see changes in order

	mu        sync.Mutex
	listeners []func(old, now *Config)
	err       error
	waiting   []string // keys that changed and need a restart
}

// NewLive starts from first, which is what Load made of src. A reload starts from src again,
// so a flag that overrides a key belongs in src.Environ, not in first.
func NewLive(src Source, first *Config, log *slog.Logger) *Live {
	l := Fixed(first)
	l.src = &src
	if log != nil {
		l.log = log
	}
	return l
}

// Fixed returns settings that never reload.
func Fixed(c *Config) *Live {
	l := &Live{log: slog.New(slog.DiscardHandler)}
	l.current.Store(c)
	l.redactor.Store(NewRedactor(c.Secrets()...))
	return l
}

// Get returns the settings in force. The caller must not change them.
func (l *Live) Get() *Config { return l.current.Load() }

// OnChange has f called after each reload that changes something. f must not call Reload.
func (l *Live) OnChange(f func(old, now *Config)) {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.listeners = append(l.listeners, f)
}

// Reload loads the source again. If that fails, the settings in force stay.
func (l *Live) Reload() error {
	if l.src == nil {
		return nil
	}
	l.reloading.Lock()
	defer l.reloading.Unlock()

	old := l.Get()
	now, waiting, err := reload(*l.src, old)
	if err != nil {
		l.mu.Lock()
		l.err = err
		l.mu.Unlock()
		l.log.Error("configuration not reloaded; the last good one stays in force", "error", l.Redact(err.Error()))
		return err
	}
	// Before the swap, so that no secret is in use and not yet redacted.
	l.addSecrets(now.Secrets())
	changed := changedKeys(old, now)
	if changed != nil || old.File != now.File {
		l.current.Store(now)
	}

	l.mu.Lock()
	recovered := l.err != nil
	l.err, l.waiting = nil, waiting
	listeners := slices.Clone(l.listeners)
	l.mu.Unlock()

	if waiting != nil {
		l.log.Warn("some changed keys need a restart", "keys", strings.Join(waiting, ","))
	}
	if changed != nil || recovered {
		l.log.Info("configuration reloaded", "changed", strings.Join(changed, ","))
	}
	if changed != nil {
		for _, f := range listeners {
			f(old, now)
		}
	}
	return nil
}

// reload returns the settings that should follow old, and the changed keys that it had to hold back.
func reload(src Source, old *Config) (now *Config, waiting []string, err error) {
	// Once there has been a file, its absence is a fault and not a return to the defaults.
	if old.File != "" {
		src.File = old.File
	}
	l, err := open(src)
	if err != nil {
		return nil, nil, err
	}
	blank := old.File != "" && l.root.shape == null
	now, err = l.load()
	if blank && (err != nil || changedKeys(old, now) != nil) {
		return nil, nil, fmt.Errorf("%s: holds no settings", old.File)
	}
	if err != nil {
		return nil, nil, err
	}
	if err := now.RequireProjects(); err != nil && old.RequireProjects() == nil {
		return nil, nil, err
	}
	for _, f := range settings() {
		if f.restart && !f.in(now).Equal(f.in(old)) {
			waiting = append(waiting, f.key)
			f.in(now).Set(f.in(old))
		}
	}
	if now.checkNATSAccess() != nil {
		return nil, nil, fmt.Errorf("%s: restart to turn self_maintenance on, as the NATS connection in use has no authentication", now.File)
	}
	return now, waiting, nil
}

func changedKeys(old, now *Config) []string {
	var keys []string
	for _, f := range settings() {
		if !reflect.DeepEqual(f.in(old).Interface(), f.in(now).Interface()) {
			keys = append(keys, f.key)
		}
	}
	return keys
}

// Err returns the error of the latest reload, or nil if it was good.
func (l *Live) Err() error {
	l.mu.Lock()
	defer l.mu.Unlock()
	return l.err
}

// Warnings says, a line each, how the settings in force differ from the file.
func (l *Live) Warnings() []string {
	l.mu.Lock()
	defer l.mu.Unlock()
	var warnings []string
	if l.err != nil {
		for fault := range strings.SplitSeq(l.Redact(l.err.Error()), "\n") {
			warnings = append(warnings, "configuration not reloaded: "+fault)
		}
	}
	for _, key := range l.waiting {
		warnings = append(warnings, key+" has changed and needs a restart")
	}
	return warnings
}

// Redact masks the secrets of all settings that have been in force, and those given to AddSecret.
func (l *Live) Redact(s string) string { return l.redactor.Load().String(s) }

// AddSecret has Redact mask a secret that is not in the settings, such as a generated token.
// It is kept for the life of the process.
func (l *Live) AddSecret(s Secret) { l.addSecrets([]Secret{s}) }

func (l *Live) addSecrets(secrets []Secret) {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.redactor.Store(l.redactor.Load().with(secrets...))
}

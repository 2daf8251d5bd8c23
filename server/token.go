package server

import (
	"crypto/rand"
	"errors"
	"fmt"
	"io/fs"
	"net/url"
	"os"
	"path/filepath"
	"strings"

	"minh/config"
)

// TokenFile is the generated token's name in the data directory.
const TokenFile = "api-token"

// LoadToken returns the configured token, or else the one kept in dataDir, which it generates once.
// Processes that race to do so all get the same one.
func LoadToken(dataDir string, configured config.Secret) (config.Secret, error) {
	if configured != "" {
		return configured, nil
	}
	path := filepath.Join(dataDir, TokenFile)
	text, err := os.ReadFile(path)
	if errors.Is(err, fs.ErrNotExist) {
		if err := generateToken(path); err != nil {
			return "", fmt.Errorf("generate the API token: %w", err)
		}
		text, err = os.ReadFile(path)
	}
	if err != nil {
		return "", fmt.Errorf("read the API token: %w", err)
	}
	token := strings.TrimSpace(strings.TrimPrefix(string(text), "\ufeff"))
	if token == "" {
		return "", fmt.Errorf("the API token in %s is empty: delete the file to get a new one", path)
	}
	return config.Secret(token), nil
}

// generateToken links a finished file into place. Unlike a rename, that cannot replace another's token.
func generateToken(path string) error {
	if err := os.MkdirAll(filepath.Dir(path), 0o700); err != nil {
		return err
	}
	draft, err := os.CreateTemp(filepath.Dir(path), TokenFile+".*") // 0600
	if err != nil {
		return err
	}
	defer os.Remove(draft.Name())
	_, err = draft.WriteString("minh_" + rand.Text() + "\n")
	if err := errors.Join(err, draft.Sync(), draft.Close()); err != nil {
		return err
	}
	if err := os.Link(draft.Name(), path); !errors.Is(err, fs.ErrExist) {
		return err
	}
	return nil
}

// DashboardLink is the address that signs a browser in to the dashboard at base.
func DashboardLink(base string, token config.Secret) string {
	return strings.TrimRight(base, "/") + "/?token=" + url.QueryEscape(token.Reveal())
}

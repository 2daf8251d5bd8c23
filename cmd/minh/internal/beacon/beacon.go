// Package beacon lets commands find the running service through its data directory.
//
// The address counts only while the service holds a lock on its file. After a crash the port may
// belong to another program, which must never be sent the API token.
//
// The lock is a record lock, which ends with its process. An flock would live on in a child that a killed
// service had just forked. Closing the file anywhere in a process ends its record lock,
// so the service never calls Find after Light.
package beacon

import (
	"errors"
	"fmt"
	"io"
	"io/fs"
	"net"
	"os"
	"path/filepath"
	"strings"

	"golang.org/x/sys/unix"
)

// File is the beacon's name in the data directory. It holds the service's URL.
const File = "address"

// Light announces url until out is called or the process ends.
func Light(dataDir, url string) (out func(), err error) {
	f, err := os.CreateTemp(dataDir, File+".*")
	if err != nil {
		return nil, fmt.Errorf("record the service's address: %w", err)
	}
	// A new file, locked before it takes the name, so that an old address is never under a live lock.
	_, err = f.WriteString(url + "\n")
	if err = errors.Join(err, unix.FcntlFlock(f.Fd(), unix.F_SETLK, &unix.Flock_t{Type: unix.F_WRLCK})); err == nil {
		err = os.Rename(f.Name(), filepath.Join(dataDir, File))
	}
	if err != nil {
		return nil, fmt.Errorf("record the service's address: %w", errors.Join(err, f.Close(), os.Remove(f.Name())))
	}
	return func() { _ = f.Close() }, nil
}

// Find returns the URL of the service that is running on dataDir, or "" if none is.
func Find(dataDir string) (string, error) {
	f, err := os.Open(filepath.Join(dataDir, File))
	if errors.Is(err, fs.ErrNotExist) {
		return "", nil
	}
	if err != nil {
		return "", fmt.Errorf("find the service: %w", err)
	}
	defer f.Close()
	lock := unix.Flock_t{Type: unix.F_RDLCK}
	if err := unix.FcntlFlock(f.Fd(), unix.F_GETLK, &lock); err != nil || lock.Type == unix.F_UNLCK {
		return "", err
	}
	url, err := io.ReadAll(f)
	return strings.TrimSpace(string(url)), err
}

// URL is how this machine reaches a listening address.
func URL(address string) string {
	if host, port, err := net.SplitHostPort(address); err == nil && (host == "" || net.ParseIP(host).IsUnspecified()) {
		address = net.JoinHostPort("127.0.0.1", port)
	}
	return "http://" + address
}

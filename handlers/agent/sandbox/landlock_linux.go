package sandbox

import (
	"errors"
	"fmt"
	"unsafe"

	"golang.org/x/sys/unix"
)

// Landlock is called directly because its library restricts every thread, and the launcher must
// restrict just one.

const (
	readAccess = unix.LANDLOCK_ACCESS_FS_EXECUTE | unix.LANDLOCK_ACCESS_FS_READ_FILE | unix.LANDLOCK_ACCESS_FS_READ_DIR
	// fileAccess is the rights that the kernel accepts on something that is no directory.
	fileAccess = unix.LANDLOCK_ACCESS_FS_EXECUTE | unix.LANDLOCK_ACCESS_FS_READ_FILE | unix.LANDLOCK_ACCESS_FS_WRITE_FILE |
		unix.LANDLOCK_ACCESS_FS_TRUNCATE | unix.LANDLOCK_ACCESS_FS_IOCTL_DEV | unix.LANDLOCK_ACCESS_FS_RESOLVE_UNIX
	scopes = unix.LANDLOCK_SCOPE_SIGNAL | unix.LANDLOCK_SCOPE_ABSTRACT_UNIX_SOCKET
)

// landlockAbilities returns all that this kernel can restrict, apart from the network.
func landlockAbilities() unix.LandlockRulesetAttr {
	var can unix.LandlockRulesetAttr
	abi, _, errno := unix.Syscall(unix.SYS_LANDLOCK_CREATE_RULESET, 0, 0, unix.LANDLOCK_CREATE_RULESET_VERSION)
	// The first version forbids every move between directories, which builds need.
	if errno != 0 || abi < 2 {
		return can
	}
	can.Handled_access_fs = unix.LANDLOCK_ACCESS_FS_REFER<<1 - 1
	if abi >= 3 {
		can.Handled_access_fs |= unix.LANDLOCK_ACCESS_FS_TRUNCATE
	}
	if abi >= 5 {
		can.Handled_access_fs |= unix.LANDLOCK_ACCESS_FS_IOCTL_DEV
	}
	if abi >= 6 {
		can.Scoped = scopes
	}
	if abi >= 9 {
		can.Handled_access_fs |= unix.LANDLOCK_ACCESS_FS_RESOLVE_UNIX
	}
	return can
}

// landlockFiles denies every path but those granted, and scopes signals and abstract sockets.
func landlockFiles(grants []grant) error {
	can := landlockAbilities()
	if can.Handled_access_fs == 0 {
		return errors.New("the kernel does not offer Landlock 2 or later")
	}
	// Landlock keeps other processes' memory, environment and descriptors in /proc out of reach.
	grants = append(grants, grant{Path: "/proc"})
	for _, device := range []string{"null", "zero", "full", "random", "urandom", "tty"} {
		grants = append(grants, grant{Path: "/dev/" + device, Write: true})
	}
	return landlock(can, grants)
}

// landlockScopes closes the abstract sockets that bubblewrap leaves open along with the network.
func landlockScopes() error {
	if landlockAbilities().Scoped == 0 {
		return nil
	}
	return landlock(unix.LandlockRulesetAttr{Scoped: scopes}, nil)
}

func landlock(attr unix.LandlockRulesetAttr, grants []grant) error {
	ruleset, _, errno := unix.Syscall(unix.SYS_LANDLOCK_CREATE_RULESET, uintptr(unsafe.Pointer(&attr)), unsafe.Sizeof(attr), 0)
	if errno != 0 {
		return fmt.Errorf("create a Landlock ruleset: %w", errno)
	}
	defer unix.Close(int(ruleset))
	for _, g := range grants {
		access := attr.Handled_access_fs
		if !g.Write {
			access = readAccess
		}
		if err := allow(ruleset, g.Path, access); err != nil && !errors.Is(err, unix.ENOENT) {
			return fmt.Errorf("allow %s: %w", g.Path, err)
		}
	}
	if _, _, errno := unix.Syscall(unix.SYS_LANDLOCK_RESTRICT_SELF, ruleset, 0, 0); errno != 0 {
		return fmt.Errorf("enforce the Landlock ruleset: %w", errno)
	}
	return nil
}

func allow(ruleset uintptr, path string, access uint64) error {
	fd, err := unix.Open(path, unix.O_PATH|unix.O_CLOEXEC|unix.O_NOFOLLOW, 0)
	if err != nil {
		return err
	}
	defer unix.Close(fd)
	var stat unix.Stat_t
	if err := unix.Fstat(fd, &stat); err != nil {
		return err
	}
	if stat.Mode&unix.S_IFMT != unix.S_IFDIR {
		access &= fileAccess
	}
	rule := unix.LandlockPathBeneathAttr{Allowed_access: access, Parent_fd: int32(fd)}
	if _, _, errno := unix.Syscall6(unix.SYS_LANDLOCK_ADD_RULE, ruleset, unix.LANDLOCK_RULE_PATH_BENEATH, uintptr(unsafe.Pointer(&rule)), 0, 0, 0); errno != 0 {
		return errno
	}
	return nil
}

package filesync

import (
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"

	"golang.org/x/sys/unix"

	"pullgate/internal/export/syncplan"
)

// inodeBound is the one attribute that is good for no other file, not even a copy.
const inodeBound = "security.evm"

// byHandle is a path to what a descriptor holds, even if that is a link.
func byHandle(fd int) string { return fmt.Sprint("/proc/self/fd/", fd) }

// sized makes a call that fills a buffer, with one that is large enough.
func sized(call func([]byte) (int, error)) (string, error) {
	buf := make([]byte, 256)
	n, err := call(buf)
	if errors.Is(err, unix.ERANGE) {
		buf = make([]byte, 64<<10) // the kernel's limit, for a value and for the list of names
		n, err = call(buf)
	}
	return string(buf[:max(n, 0)]), err
}

// maxAttrs bounds the extended attributes of one file.
const maxAttrs = 128 << 10

func readAttrs(fd int) (syncplan.Attrs, error) {
	names, err := sized(func(buf []byte) (int, error) { return unix.Listxattr(byHandle(fd), buf) })
	if errors.Is(err, unix.EOPNOTSUPP) {
		return "", nil
	} else if names == "" {
		return "", err
	}
	values, size := map[string]string{}, len(names)
	for name := range strings.SplitSeq(strings.TrimSuffix(names, "\x00"), "\x00") {
		value, err := sized(func(buf []byte) (int, error) { return unix.Getxattr(byHandle(fd), name, buf) })
		switch size += len(value); {
		case errors.Is(err, unix.ENODATA), name == inodeBound:
		case err != nil:
			return "", err
		case size > maxAttrs:
			return "", errors.New("it has more than 128 KiB of extended attributes")
		default:
			values[name] = value
		}
	}
	return syncplan.AttrsOf(values), nil
}

// setAccess gives what is open at fd its owner, attributes and mode. If it was
// open to nobody, it is at no moment open to more than it will be.
func setAccess(fd int, a syncplan.Access, isDir bool) error {
	if err := unix.Fchown(fd, a.UID, a.GID); err != nil { // first, as it clears set-ID bits and capabilities
		return fmt.Errorf("chown: %w", err)
	}
	values := a.Attrs.Values()
	for _, name := range []string{syncplan.AccessACL, syncplan.DefaultACL} {
		if _, wanted := values[name]; wanted || name == syncplan.DefaultACL && !isDir {
			continue
		}
		// It may have come from the directory, and the mode would switch it on.
		if err := unix.Fremovexattr(fd, name); err != nil && err != unix.ENODATA && err != unix.EOPNOTSUPP {
			return fmt.Errorf("removing %s: %w", name, err)
		}
	}
	if err := setAttrs(fd, values); err != nil {
		return err
	}
	if err := unix.Fchmod(fd, uint32(a.Perm)); err != nil {
		return fmt.Errorf("chmod: %w", err)
	}
	return nil
}

// setAttrs sets the ACL last: it may take the right to set the others.
func setAttrs(fd int, values map[string]string) error {
	names := slices.Sorted(maps.Keys(values))
	if i := slices.Index(names, syncplan.AccessACL); i >= 0 {
		names = append(slices.Delete(names, i, i+1), syncplan.AccessACL)
	}
	for _, name := range names {
		err := unix.Setxattr(byHandle(fd), name, []byte(values[name]), 0)
		if err == nil || err == unix.EOPNOTSUPP && strings.HasPrefix(name, "user.") { // those grant nothing
			continue
		}
		// A mount may give every file the same label, and refuse to set one.
		if has, _ := readAttrs(fd); has.Values()[name] != values[name] || values[name] == "" {
			return fmt.Errorf("setting %q: %w", name, err)
		}
	}
	return nil
}

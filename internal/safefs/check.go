// Package safefs holds the file operations that root's safety rests on:
// ownership checks, durable writes, directories that another user can write,
// and locks. Each exists once.
//
// "Root" means uid 0 or the running user, so that trials and tests work
// without privileges.
package safefs

import (
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"syscall"

	"pullgate/internal/problem"
)

// Error is a path that cannot be trusted or used, with the way to mend it.
type Error struct {
	Path, Cause, Fix string
	Kind             problem.Kind
	err              error
}

func (e *Error) Error() string { return e.Path + " " + e.Cause + "\n  fix: " + e.Fix }
func (e *Error) Unwrap() error { return e.err }

// Problem has the path as its place.
func (e *Error) Problem() *problem.Problem {
	return &problem.Problem{Place: e.Path, Cause: e.Cause, Fix: e.Fix, Kind: e.Kind, Err: e.err}
}

const maxLinks = 40 // the kernel's own limit

// CheckDir verifies that only root can change the directory at path, or what
// that path means.
func CheckDir(path string) error {
	info, err := resolve(path, false)
	if err != nil {
		return err
	}
	if !info.IsDir() {
		return wrongKind(path, info, "a directory")
	}
	return checkOwner(path, info)
}

// CheckTree is CheckDir for path and everything in it, where only regular
// files and directories may stand.
func CheckTree(path string) error {
	if err := CheckDir(path); err != nil {
		return err
	}
	return filepath.WalkDir(path, func(p string, d fs.DirEntry, err error) error {
		var info fs.FileInfo
		if err == nil {
			info, err = d.Info()
		}
		switch {
		case errors.Is(err, fs.ErrNotExist): // removed since it was listed
			return nil
		case err != nil:
			return unusable(p, err)
		case !info.IsDir() && !info.Mode().IsRegular():
			return wrongKind(p, info, "a regular file or a directory")
		}
		return checkOwner(p, info)
	})
}

// CheckFile verifies that path is a regular file that only root can change.
func CheckFile(path string) error {
	_, err := checkFile(path, false)
	return err
}

// CheckProgram is CheckFile for an executable, which may be a symlink when
// every link on the way and the target pass.
func CheckProgram(path string) error {
	info, err := checkFile(path, true)
	if err == nil && info.Mode()&0o111 == 0 {
		return &Error{Path: path, Cause: "is not executable", Fix: "chmod +x " + Quote(path)}
	}
	return err
}

// ReadFile reads a file of at most limit bytes that passes CheckFile.
func ReadFile(path string, limit int64) ([]byte, error) {
	if err := CheckFile(path); err != nil {
		return nil, err
	}
	return readPath(path, limit)
}

// ReadSecret is ReadFile for a file that only its owner may read.
func ReadSecret(path string, limit int64) ([]byte, error) {
	info, err := checkFile(path, false)
	if err != nil {
		return nil, err
	}
	if info.Mode()&0o077 != 0 {
		return nil, &Error{Path: path, Cause: fmt.Sprintf("holds a secret, but group or others can read it (mode %04o)", info.Mode().Perm()),
			Fix: "chmod 600 " + Quote(path)}
	}
	return readPath(path, limit)
}

// ReadCredential is ReadSecret for a systemd credential. Newer systemd grants
// the service access by an ACL, which shows as the group's read bit.
func ReadCredential(path string, limit int64) ([]byte, error) {
	info, err := checkFile(path, false)
	if err != nil {
		return nil, err
	}
	if info.Mode()&0o007 != 0 || info.Mode()&0o070 != 0 && stat(info).Gid != 0 {
		return ReadSecret(path, limit)
	}
	return readPath(path, limit)
}

// ReadAny reads a file that a command line names. It may be anyone's, or a pipe.
func ReadAny(path string, limit int64) ([]byte, error) {
	f, err := os.Open(path)
	if err != nil {
		return nil, &Error{Path: path, Cause: fmt.Sprint("cannot be read: ", errors.Unwrap(err)), Fix: "name a file that this user can read", err: err}
	}
	defer f.Close()
	return readAll(f, limit)
}

// Exists is true also when it cannot be told, so that the next step says why.
func Exists(path string) bool {
	_, err := os.Lstat(path)
	return !errors.Is(err, fs.ErrNotExist)
}

func checkFile(path string, follow bool) (fs.FileInfo, error) {
	info, err := resolve(path, follow)
	if err != nil {
		return nil, err
	}
	if !info.Mode().IsRegular() {
		return nil, wrongKind(path, info, "a regular file")
	}
	return info, checkOwner(path, info)
}

// resolve walks path as the kernel would, and checks each directory and link
// on the way. It returns the last element, unchecked.
func resolve(path string, followLast bool) (fs.FileInfo, error) {
	if !filepath.IsAbs(path) {
		wd, err := os.Getwd()
		if err != nil {
			return nil, unusable(path, err)
		}
		path = wd + "/" + path
	}
	at, rest, links := "/", parts(path), 0
	for {
		info, err := os.Lstat(at)
		if err != nil {
			return nil, unusable(filepath.Join(at, filepath.Join(rest...)), err)
		}
		if info.Mode()&fs.ModeSymlink != 0 && (len(rest) > 0 || followLast) {
			target, err := trustedLink(at, info)
			if err != nil {
				return nil, err
			}
			links++
			if links > maxLinks {
				return nil, unusable(path, syscall.ELOOP)
			}
			rest = append(parts(target), rest...)
			at = filepath.Dir(at)
			if filepath.IsAbs(target) {
				at = "/"
			}
			continue
		}
		if len(rest) == 0 {
			return info, nil
		}
		// In root's sticky directory nobody else can rename or remove root's entry.
		if sticky := info.Mode()&fs.ModeSticky != 0; !sticky || !Trusted(stat(info).Uid) {
			if err := checkOwner(at, info); err != nil {
				return nil, err
			}
		}
		at, rest = filepath.Join(at, rest[0]), rest[1:]
	}
}

func parts(path string) []string {
	return strings.FieldsFunc(path, func(r rune) bool { return r == '/' })
}

func trustedLink(path string, info fs.FileInfo) (string, error) {
	if uid := stat(info).Uid; !Trusted(uid) {
		return "", foreign(path, uid)
	}
	target, err := os.Readlink(path)
	if err != nil {
		return "", unusable(path, err)
	}
	return target, nil
}

// Trusted reports whether uid counts as root.
func Trusted(uid uint32) bool { return uid == 0 || int(uid) == os.Geteuid() }

func stat(info fs.FileInfo) *syscall.Stat_t { return info.Sys().(*syscall.Stat_t) }

func checkOwner(path string, info fs.FileInfo) error {
	if uid := stat(info).Uid; !Trusted(uid) {
		return foreign(path, uid)
	}
	if info.Mode()&0o022 != 0 {
		return &Error{Path: path, Cause: fmt.Sprintf("can be written by group or others (mode %04o)", info.Mode().Perm()),
			Fix: "chmod go-w " + Quote(path)}
	}
	return nil
}

func foreign(path string, uid uint32) error {
	owner := "root"
	if me := os.Geteuid(); me != 0 {
		owner = strconv.Itoa(me)
	}
	return &Error{Path: path, Cause: fmt.Sprintf("is owned by another user (uid %d), who could change it", uid),
		Fix: "chown -h " + owner + " " + Quote(path), Kind: problem.Foreign}
}

func wrongKind(path string, info fs.FileInfo, want string) error {
	is := "is not " + want
	if info.Mode()&fs.ModeSymlink != 0 {
		is = "is a symlink"
	}
	return &Error{Path: path, Cause: is, Fix: "put " + want + " in its place"}
}

func unusable(path string, err error) error {
	if pathErr, ok := errors.AsType[*fs.PathError](err); ok {
		err = pathErr.Err
	}
	switch {
	case errors.Is(err, fs.ErrNotExist):
		return &Error{Path: path, Cause: "does not exist", Fix: "create it, or correct the path", Kind: problem.Missing, err: err}
	case errors.Is(err, fs.ErrPermission):
		return &Error{Path: path, Cause: "cannot be read: permission denied", Fix: "run this as root, or let this user read it", err: err}
	}
	return &Error{Path: path, Cause: "cannot be read: " + err.Error(), Fix: "look at it with: namei -l " + Quote(path), err: err}
}

func readPath(path string, limit int64) ([]byte, error) {
	f, err := os.Open(path)
	if err != nil {
		return nil, unusable(path, err)
	}
	defer f.Close()
	return readAll(f, limit)
}

func readAll(f *os.File, limit int64) ([]byte, error) {
	data, err := io.ReadAll(io.LimitReader(f, limit+1))
	if err != nil {
		return nil, unusable(f.Name(), err)
	}
	if int64(len(data)) > limit {
		return nil, &Error{Path: f.Name(), Cause: fmt.Sprintf("is larger than the limit of %d bytes", limit),
			Fix: "see that it is the right file, and shorten it"}
	}
	return data, nil
}

// Quote makes s one word of a shell command, for a fix that gets pasted.
func Quote(s string) string {
	const plain = "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789_@%+=:,./-"
	if s != "" && strings.Trim(s, plain) == "" {
		return s
	}
	return "'" + strings.ReplaceAll(s, "'", `'\''`) + "'"
}

// Package repo has the words for git content, and the interface that reads it.
package repo

import (
	"bytes"
	"errors"
	"io"
)

var (
	// ErrDamaged means that the store lacks an object or holds wrong bytes
	// for it. The next Fetch repairs what it can.
	ErrDamaged = errors.New("the object store is damaged")
	// ErrOversized means that an object is sound, but too large to be read.
	ErrOversized = errors.New("the object is too large")
	// ErrNoCommit is a ref or a tag that leads to a directory or a file.
	ErrNoCommit = errors.New("it leads to no commit")
	// ErrNotFetched is a file that this host does not hold: it is out of scope,
	// or an old version. It starts no repair. For a caller that does need the
	// file it also matches ErrDamaged, and the next Fetch gets it if it is pinned.
	ErrNotFetched error = notFetched{}

	// ErrLinkBroke is within the error of a fetch whose connection was cut or
	// went silent, and ErrPartKept too if the next one has less to get.
	ErrLinkBroke = errors.New("the link broke")
	ErrPartKept  = errors.New("what arrived was kept")
)

type notFetched struct{}

func (notFetched) Error() string { return "the file is not on this host" }
func (notFetched) Unwrap() error { return ErrDamaged }

// Reader reads fetched git objects. It supplies facts, and judges nothing.
// Every read checks the object's type and
// hash, and a missing or wrong object is an error that wraps ErrDamaged, never
// a shorter answer.
type Reader interface {
	// IsAncestor reports whether commit is of, or lies in its history.
	IsAncestor(commit, of SHA) (bool, error)
	// Range lists the commits that tip reaches and base does not, tip first
	// and nearer commits before farther ones. A zero base excludes nothing.
	// With limit > 0 it stops after that many.
	Range(base, tip SHA, limit int) ([]SHA, error)
	// Commit reads one commit.
	Commit(SHA) (Commit, error)
	// Dir lists one tree object as it is stored: unchecked and unsorted.
	Dir(SHA) ([]DirEntry, error)
	// Size is the length of a blob.
	Size(SHA) (int64, error)
	// Blob streams a blob. Wrong bytes end in an error instead of io.EOF.
	Blob(SHA) (io.ReadCloser, error)
}

// Commit is what a question tells of one commit. The texts are raw.
type Commit struct {
	Tree    SHA
	Parents []SHA
	Author  string // the name alone
	Subject string
	Body    string // the first KiB of what follows the subject
}

// DirEntry is one entry of a tree object.
type DirEntry struct {
	Name string
	Mode uint32 // as stored, not made canonical
	ID   SHA
}

// FileMode is one of git's canonical modes.
type FileMode uint32

const (
	ModeDir       FileMode = 0o040000
	ModeFile      FileMode = 0o100644
	ModeExec      FileMode = 0o100755
	ModeSymlink   FileMode = 0o120000
	ModeSubmodule FileMode = 0o160000
)

// Entry is a file, a symlink or a submodule of a tree. Directories follow from
// the paths.
type Entry struct {
	Path    string
	Mode    FileMode
	ID      SHA
	Size    int64
	Pointer bool   // it stands in for a file in Git LFS
	Target  string // of a symlink
	Made    *Made  // of a file that a template gave; no store has its blob
}

// TemplateSuffix ends the name of a template.
const TemplateSuffix = ".tmpl"

// Made is how a file comes from the template beside it.
type Made struct {
	Vars []string // the files whose values are in it
	Text func() ([]byte, error)
}

// Source is the entry's path in the commit.
func (e *Entry) Source() string {
	if e.Made != nil {
		return e.Path + TemplateSuffix
	}
	return e.Path
}

// Open streams the entry's content. blob is a Reader's.
func (e *Entry) Open(blob func(SHA) (io.ReadCloser, error)) (io.ReadCloser, error) {
	if e.Made == nil {
		return blob(e.ID)
	}
	text, err := e.Made.Text()
	return io.NopCloser(bytes.NewReader(text)), err
}

// Regular reports a file that is neither a symlink nor a submodule.
func (e *Entry) Regular() bool { return e.Mode == ModeFile || e.Mode == ModeExec }

// Signatures checks commits against the keys on the host.
type Signatures interface {
	// Verify judges one commit by the host's clock. An error is a fault, such
	// as an unreadable object; a bad signature is not an error.
	Verify(SHA) (Signature, error)
}

// Signature is what is known of a commit's signature. Exactly one field is set.
type Signature struct {
	Signer string // who signed, by the host's key file, and with which key
	Flaw   string // why it does not count, to follow "the commit": "is not signed"
}

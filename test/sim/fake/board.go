package fake

import (
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"

	"pullgate/internal/digest"
	"pullgate/internal/fleet"
	"pullgate/internal/repo"
)

// Board is the git repo that a fleet shares. A test that changes Branches is a
// server that lies.
type Board struct {
	Branches map[fleet.Ref]fleet.Files
	// Down, if set, is the error of every call.
	Down error
	// Published, if set, sees each push that arrives.
	Published func(fleet.Ref, fleet.Files)
}

// NewBoard makes an empty board.
func NewBoard() *Board { return &Board{Branches: map[fleet.Ref]fleet.Files{}} }

// Board is b as this process reaches it.
func (p *Process) Board(b *Board) fleet.Board { return board{p, b} }

type board struct {
	p      *Process
	server *Board
}

var errLockHeld = errors.New("a call to the board under the instance's lock")

func (b board) reach() error {
	if b.p.host.holder == b.p {
		panic(errLockHeld)
	}
	return b.server.Down
}

func (b board) List(refs []fleet.Ref) (map[fleet.Ref]repo.SHA, error) {
	return read(b.p, "Board.List", func() (map[fleet.Ref]repo.SHA, error) {
		ids := map[fleet.Ref]repo.SHA{}
		for _, ref := range refs {
			if files, exists := b.server.Branches[ref]; exists {
				ids[ref] = b.ID(files)
			}
		}
		return ids, b.reach()
	})
}

func (b board) Read(branches map[fleet.Ref]repo.SHA, _ int) (map[fleet.Ref]fleet.Post, error) {
	return read(b.p, "Board.Read", func() (map[fleet.Ref]fleet.Post, error) {
		posts := map[fleet.Ref]fleet.Post{}
		for ref, id := range branches {
			if files, exists := b.server.Branches[ref]; exists && b.ID(files) == id {
				posts[ref] = fleet.Post{Files: files}
			}
		}
		return posts, b.reach()
	})
}

func (b board) Publish(ref fleet.Ref, files fleet.Files) error {
	return b.p.Do("Board.Publish", true, func() error {
		if err := b.reach(); err != nil {
			return err
		}
		b.server.Branches[ref] = files
		if b.server.Published != nil {
			b.server.Published(ref, files)
		}
		return nil
	})
}

func (board) ID(files fleet.Files) repo.SHA {
	var all strings.Builder
	for _, name := range slices.Sorted(maps.Keys(files)) {
		fmt.Fprintf(&all, "%s %d\n%s", name, len(files[name]), files[name])
	}
	return objectID("commit", all.String())
}

// Keys signs with a hash that names its key. It holds against a test that plays
// by the rules: one that signs only through the Keys of whoever it plays.
type Keys struct {
	Own     string
	Lead    []string
	Members map[fleet.Host]string
}

func signature(key string, ns fleet.Namespace, data []byte) string {
	return digest.Of(append([]byte(key+"\x00"+string(ns)+"\x00"), data...)).String()
}

func verify(keys []string, ns fleet.Namespace, data, sig []byte) error {
	if !slices.ContainsFunc(keys, func(key string) bool { return key != "" && signature(key, ns, data) == string(sig) }) {
		return errors.New("is not signed by a key that this host lists")
	}
	return nil
}

func (k Keys) Sign(ns fleet.Namespace, data []byte) ([]byte, error) {
	return []byte(signature(k.Own, ns, data)), nil
}

func (k Keys) VerifyOwn(ns fleet.Namespace, data, sig []byte) error {
	return verify([]string{k.Own}, ns, data, sig)
}

func (k Keys) VerifyLead(ns fleet.Namespace, data, sig []byte) error {
	return verify(k.Lead, ns, data, sig)
}

func (k Keys) VerifyMember(host fleet.Host, ns fleet.Namespace, data, sig []byte) error {
	return verify([]string{k.Members[host]}, ns, data, sig)
}

func (k Keys) OwnID() (fleet.Sum, error) { return fleet.SumOf(digest.Of([]byte(k.Own))), nil }

func (k Keys) MemberIDs(host fleet.Host) []fleet.Sum {
	return []fleet.Sum{fleet.SumOf(digest.Of([]byte(k.Members[host])))}
}

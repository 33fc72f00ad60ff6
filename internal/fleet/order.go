package fleet

import (
	"errors"
	"fmt"
	"slices"
	"time"

	"pullgate/internal/digest"
	"pullgate/internal/pattern"
	"pullgate/internal/repo"
	"pullgate/internal/spool"
)

// Order is the lead's signed word: these hosts may go to these commits, until
// this time. A renewal changes only Serial and Expires.
type Order struct {
	Header
	Serial  uint64    `json:"serial"`
	Expires time.Time `json:"expires"`
	TTL     Seconds   `json:"ttl_seconds"`
	Grants  []Grant   `json:"grants"`
	// Bounds say what was shown of each host, and which keys are its.
	Bounds map[Host]Bound `json:"shown,omitempty"`
	// Course is there while a rollout runs.
	Course *Course `json:"rollout,omitempty"`
	// Lifts names, for some hosts, the one pause after a failure that each may lift.
	Lifts map[Host]PauseID `json:"lift,omitempty"`
}

// Seconds is a duration as an order gives it.
type Seconds float64

func (s Seconds) duration() time.Duration { return time.Duration(float64(s) * float64(time.Second)) }

// Grant is one approval, and the hosts that it moves.
type Grant struct {
	Terms
	Hosts map[Host]Move `json:"hosts"`
}

// Terms are what an approval covers.
type Terms struct {
	By []string `json:"approved_by"`
	// Scope is the lead's: the owner saw no change outside it.
	Scope pattern.List `json:"scope,omitempty"`
	Tag   string       `json:"tag,omitempty"`
	Soak  Seconds      `json:"soak_seconds,omitempty"`
	// Unasked is the attempt that auto mode gave out. It is nobody's "try again".
	Unasked uint64 `json:"unasked_attempt,omitempty"`
	// Strict says that auto.paths gave it, which goes on past nothing that auto mode would.
	Strict bool `json:"strict,omitempty"`
	// Short says that it lacks watch.quorum. Watch is then what the lead watches.
	Short bool          `json:"short_of_quorum,omitempty"`
	Watch pattern.Globs `json:"watch,omitempty"`
	// Undo are the commits that a rollback leaves. A host on any other stays.
	Undo []repo.SHA `json:"undo,omitempty"`
}

// ByAuto reports an approval that no person gave.
func (t Terms) ByAuto() bool { return slices.Equal(t.By, []string{"auto"}) }

// Move is where one host is to go.
type Move struct {
	Commit   repo.SHA `json:"commit,omitzero"`
	Attempt  uint64   `json:"attempt"`
	Rollback bool     `json:"rollback,omitempty"`
}

// Target is all that an order says to one host. The zero value is nothing.
type Target struct {
	Move
	Terms
	Cover Cover `json:"cover,omitzero"`
}

// IsZero reports that the order does not name the host.
func (t Target) IsZero() bool { return t.Commit.IsZero() }

// ByNobody reports a target that auto mode gave out, and no person asked for again.
func (t Target) ByNobody() bool { return t.ByAuto() && t.Attempt == t.Unasked }

// Uncovered is the first of the changed paths that is in a host's scope and outside
// the lead's, so that nobody saw it change.
func (t Target) Uncovered(scope pattern.List, changed []string) string {
	own, leads := scope.Matcher(), t.Scope.Matcher()
	if i := slices.IndexFunc(changed, func(path string) bool { return own.Match(path) && !leads.Match(path) }); i >= 0 {
		return changed[i]
	}
	return ""
}

// For picks out one host's part.
func (o Order) For(host Host) Target {
	for _, g := range o.Grants {
		if move, named := g.Hosts[host]; named {
			return Target{move, g.Terms, o.Bounds[host].Cover}
		}
	}
	return Target{}
}

// ForAnother reports an order that names the host, and binds it to other keys.
func (o Order) ForAnother(host Host, key Sum) bool {
	return o.Version > 1 && !o.For(host).IsZero() && !slices.Contains(o.Bounds[host].Keys, key)
}

// Live says why the order does not hold at this time, to follow "the order".
// One that lasts longer than it says comes from a clock that is wrong, and the
// board could keep it for as long.
func (o Order) Live(now time.Time) error {
	const form = "2006-01-02 15:04 MST"
	switch left := o.Expires.Sub(now); {
	case left <= 0:
		return fmt.Errorf("expired at %s", o.Expires.UTC().Format(form))
	case left > o.TTL.duration()+MaxSkew:
		return fmt.Errorf("was made at %s, which this host's clock has not reached", o.Expires.Add(-o.TTL.duration()).UTC().Format(form))
	}
	return nil
}

// Receipt proves that the lead signed an order, in few enough bytes for a report
// to carry. A lead that was restored learns from it how far it had got.
type Receipt struct {
	Serial    uint64     `json:"serial"`
	Order     digest.Sum `json:"order"`
	Signature string     `json:"signature,omitempty"`
}

func (r Receipt) text(name Name) []byte {
	return fmt.Appendf(nil, "%s %d %s\n", name, r.Serial, r.Order)
}

func (r Receipt) verify(name Name, verify Verifier) error {
	return verify(ReceiptNamespace, r.text(name), []byte(r.Signature))
}

// maxSignatureBytes is twice what a 16,384-bit RSA key needs.
const maxSignatureBytes = 12 << 10

// Seal signs an order and its receipt.
func (o Order) Seal(keys Keys) (Files, error) {
	files, err := seal(o, OrderFile, OrderNamespace, keys)
	if err != nil {
		return nil, err
	}
	receipt := Receipt{Serial: o.Serial, Order: digest.Of(files[OrderFile])}
	files[ReceiptFile], err = keys.Sign(ReceiptNamespace, receipt.text(o.Fleet))
	return files, err
}

// OpenOrder checks all but an order's time and serial. Its error follows "the order".
func OpenOrder(post Post, name Name, verify Verifier) (Order, Receipt, error) {
	if post.Files.size() > MaxOrderBytes {
		return Order{}, Receipt{}, fmt.Errorf("is larger than %d KiB", MaxOrderBytes>>10)
	}
	data, err := unseal(post, OrderFile, OrderNamespace, verify, name, OrderVersion)
	if err != nil {
		return Order{}, Receipt{}, err
	}
	var o Order
	if spool.DecodeStrict(data, &o) != nil || o.Serial == 0 { // an unknown field could be a condition
		return Order{}, Receipt{}, errMalformed
	}
	receipt := Receipt{o.Serial, digest.Of(data), string(post.Files[ReceiptFile])}
	if len(receipt.Signature) > maxSignatureBytes || receipt.verify(name, verify) != nil {
		return Order{}, Receipt{}, errors.New("lacks the lead's signature in " + ReceiptFile)
	}
	return o, receipt, nil
}

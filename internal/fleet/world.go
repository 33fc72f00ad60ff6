package fleet

import "pullgate/internal/repo"

// Ref is a branch of the board, by its full name.
type Ref string

// Prefix starts the name of each of a fleet's branches.
func (n Name) Prefix() string { return "refs/heads/pullgate/" + string(n) + "/" }

// OrderRef is the lead's branch.
func (n Name) OrderRef() Ref { return Ref(n.Prefix() + "order") }

// ReportRef is a member's branch.
func (n Name) ReportRef(host Host) Ref { return Ref(n.Prefix() + "hosts/" + string(host)) }

// The files of a branch.
const (
	OrderFile  = "order.json"
	ReportFile = "report.json"
	// SigSuffix makes the name of a file's signature.
	SigSuffix = ".sig"
	// ReceiptFile lies beside the order: see [Receipt].
	ReceiptFile = "receipt.sig"
)

// The most bytes that the files of one branch may have together.
const (
	MaxOrderBytes  = 1 << 20
	MaxReportBytes = 32 << 10
)

// Files are the files of one commit of the board, by name.
type Files map[string][]byte

// Post is what a branch held.
type Post struct {
	Files Files
	// Flaw says why there are no files, to follow "it": "is larger than 32 KiB".
	Flaw string
}

// Board is the git repo that carries orders and reports. Nothing that it says
// is trusted. Every method but ID talks to the server.
type Board interface {
	// List gives the commit of each of these branches that exists.
	List([]Ref) (map[Ref]repo.SHA, error)
	// Read fetches branches as List gave them. One that is malformed, or holds
	// more than limit bytes, gets a Flaw and hides no other. One that the server
	// does not give, perhaps as it has moved since, is left out.
	Read(branches map[Ref]repo.SHA, limit int) (map[Ref]Post, error)
	// Publish makes a branch name one parentless commit of these files,
	// whatever it named before. After an error it may or may not do so.
	Publish(Ref, Files) error
	// ID is the commit that Publish makes, which depends on the files alone.
	ID(Files) repo.SHA
}

// Refs are the branches that an instance looks at.
func (r Rules) Refs() []Ref {
	refs := []Ref{r.Name.OrderRef()}
	if r.Role == RoleMember {
		return append(refs, r.Name.ReportRef(r.Host))
	}
	for _, host := range r.Members {
		refs = append(refs, r.Name.ReportRef(host))
	}
	return refs
}

// Look is one look at the board: its branches, and those that were read.
type Look struct {
	Branches map[Ref]repo.SHA
	Posts    map[Ref]Post
}

// unread notes a branch that exists, and is not at the commit that is known.
func (l Look) unread(into map[Ref]repo.SHA, ref Ref, known repo.SHA) {
	if id := l.Branches[ref]; !id.IsZero() && id != known {
		into[ref] = id
	}
}

// Namespace keeps a signature of one kind from passing as another.
type Namespace string

const (
	OrderNamespace   Namespace = "pullgate-order"
	ReportNamespace  Namespace = "pullgate-report"
	ReceiptNamespace Namespace = "pullgate-receipt"
)

// Keys makes and checks armored SSHSIG signatures. An error of a check says why
// the signature does not count, to follow "it": "is signed by an unknown key".
type Keys interface {
	// Sign uses fleet.signing_key.
	Sign(ns Namespace, data []byte) ([]byte, error)
	// VerifyOwn accepts only that key.
	VerifyOwn(ns Namespace, data, signature []byte) error
	// VerifyLead accepts any key of fleet.lead.
	VerifyLead(ns Namespace, data, signature []byte) error
	// VerifyMember accepts a key that fleet.members lists for just this host.
	VerifyMember(host Host, ns Namespace, data, signature []byte) error
	// OwnID stands for the signing key, and MemberIDs for those that a host is listed with.
	OwnID() (Sum, error)
	MemberIDs(Host) []Sum
}

// Package managed finds the host's managed policy, decides whether it can be
// trusted, and loads configs under it.
//
// A policy is never ignored. One that is badly owned, invalid, wrongly signed,
// older than one seen before, or gone is a refusal, since breaking the file
// would otherwise lift it. Root can still replace the policy and its signer.
package managed

import (
	"path/filepath"

	"pullgate/internal/config"
	"pullgate/internal/digest"
	"pullgate/internal/instance"
	"pullgate/internal/problem"
	"pullgate/internal/safefs"
)

// Signature is how a policy's signature was found good.
type Signature string

const (
	Unsigned Signature = "unsigned"
	ByKey    Signature = "key"
	Keyless  Signature = "keyless"
	ByStamp  Signature = "stamp"
)

// Policy is a policy that can be trusted. A nil *Policy is a host without one.
type Policy struct {
	config.Policy
	Signature Signature
	paths     []string   // of every file that it rests on
	seal      digest.Sum // of the files that cosign accepted
}

// Content is what the policy says, or nil on a host without one.
func (p *Policy) Content() *config.Policy {
	if p == nil {
		return nil
	}
	return &p.Policy
}

// Load returns the policy in force, or nil if there is none. It holds the
// policy against what every instance remembers, and writes nothing.
func Load(dirs config.Dirs) (*Policy, error) {
	p, _, err := load(dirs, searched(dirs.Config))
	return p, err
}

func load(dirs config.Dirs, search []string) (*Policy, memories, error) {
	seen, err := recall(dirs)
	if err != nil {
		return nil, nil, err
	}
	p, err := open(search, seen.verdicts())
	if err == nil {
		err = seen.admit(p, search[len(search)-1])
	}
	if err != nil {
		return nil, nil, err
	}
	return p, seen, nil
}

// LoadInstance reads an instance's config under the policy in force. A refusal
// may come with an Instance: see config.ParseInstance.
func LoadInstance(dirs config.Dirs, name instance.Name) (*config.Instance, error) {
	p, err := Load(dirs)
	if err != nil {
		return nil, err
	}
	return config.ReadInstance(dirs, name, p.Content())
}

// LoadAndRemember also notes the policy in the instance's state directory, for
// which the caller holds the instance's lock.
func LoadAndRemember(dirs config.Dirs, name instance.Name) (*config.Instance, error) {
	p, seen, err := load(dirs, searched(dirs.Config))
	if err == nil {
		err = seen.note(dirs, name, p)
	}
	if err != nil {
		return nil, err
	}
	return config.ReadInstance(dirs, name, p.Content())
}

// LoadListener reads the listener's config under the policy beside it.
func LoadListener(path string) (*config.Listener, error) { return NewListenerSource(path).Load() }

// ListenerSource is LoadListener for each poll: it runs cosign again only when
// a file has changed. It is not for concurrent use.
type ListenerSource struct {
	path  string
	known verdicts
}

// NewListenerSource reads nothing yet.
func NewListenerSource(path string) *ListenerSource { return &ListenerSource{path, verdicts{}} }

// Load reads the policy and the config afresh.
func (s *ListenerSource) Load() (*config.Listener, error) {
	p, err := open(searched(filepath.Dir(s.path)), s.known)
	if err != nil {
		return nil, err
	}
	return config.ReadListener(s.path, p.Content())
}

// searched lists where a policy may lie. The first that holds one counts, so
// another config directory does not escape the host's own policy.
func searched(configDir string) []string {
	return []string{filepath.Join(config.DefaultDirs().Config, dirName), filepath.Join(configDir, dirName)}
}

func open(search []string, known verdicts) (*Policy, error) {
	path, err := locate(search)
	if path == "" {
		return nil, err
	}
	f, err := gather(path, filepath.Dir(path), safefs.ReadFile)
	if err != nil {
		return nil, err
	}
	return f.open(known)
}

func refuse(place, cause, fix string) error { return refusal(problem.New(place, cause, fix)) }

func refusal(err error) error { return &problem.Refusal{Policy: true, Problems: problem.All(err)} }

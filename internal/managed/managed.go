// Package managed finds the host's managed policy, decides whether it can be
// trusted, and loads configs under it.
//
// A policy is never ignored. One that is badly owned, invalid, wrongly signed,
// older than one seen before, or gone is a refusal, since breaking the file
// would otherwise lift it. Root can still replace the policy and its signer.
package managed

import (
	"errors"
	"path/filepath"

	"pullgate/internal/config"
	"pullgate/internal/digest"
	"pullgate/internal/instance"
	"pullgate/internal/problem"
)

// Signature is how a policy's signature was found good.
type Signature string

const (
	Unsigned Signature = "unsigned"
	ByKey    Signature = "key"
	Keyless  Signature = "keyless"
	ByStamp  Signature = "stamp"
)

// Policy is a policy that can be trusted. A nil *Policy is a host without one,
// and its methods work.
type Policy struct {
	config.Policy
	Signature Signature
	seal      digest.Sum // of the files that cosign accepted
}

func (p *Policy) content() *config.Policy {
	if p == nil {
		return nil
	}
	return &p.Policy
}

// Sources says where secrets may come from.
func (p *Policy) Sources() config.Sources {
	if p == nil {
		return config.Sources{File: true, Systemd: true}
	}
	return p.Secrets
}

// Instance reads an instance's config under the policy, as config.ReadInstance does.
func (p *Policy) Instance(dirs config.Dirs, name instance.Name) (*config.Instance, error) {
	return config.ReadInstance(dirs, name, p.content())
}

// Listener reads the listener's config under the policy.
func (p *Policy) Listener(path string) (*config.Listener, error) {
	return config.ReadListener(path, p.content())
}

// TryInstance is Instance for a text that is not on disk yet.
func (p *Policy) TryInstance(dirs config.Dirs, name instance.Name, text []byte) (*config.Instance, error) {
	return config.ParseInstance(name, dirs.ConfigOf(name), text, p.content())
}

// TryListener is Listener for a text that is not on disk yet.
func (p *Policy) TryListener(path string, text []byte) (*config.Listener, error) {
	return config.ParseListener(path, text, p.content())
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

// LoadInstance reads an instance's config under the policy in force. With
// remember, for which the caller holds the instance's lock, it notes the policy
// in the instance's state directory.
//
// A refusal may come with an Instance: see config.ParseInstance.
func LoadInstance(dirs config.Dirs, name instance.Name, remember bool) (*config.Instance, error) {
	p, seen, err := load(dirs, searched(dirs.Config))
	if err == nil && remember {
		err = seen.note(dirs, name, p)
	}
	if err != nil {
		return nil, err
	}
	return p.Instance(dirs, name)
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
	return p.Listener(s.path)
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
	f, err := gather(path, filepath.Dir(path), readTrusted)
	if err != nil {
		return nil, err
	}
	return f.open(known)
}

func refuse(place, cause, fix string) error {
	return &problem.Refusal{Policy: true, Problems: []*problem.Problem{{Place: place, Cause: cause, Fix: fix}}}
}

func refuseFile(err error) error {
	if r, ok := errors.AsType[*problem.Refusal](err); ok {
		return r
	}
	return &problem.Refusal{Policy: true, Problems: []*problem.Problem{config.FileProblem(err)}}
}

package managed

import (
	"cmp"
	"path/filepath"

	"pullgate/internal/config"
	"pullgate/internal/safefs"
)

// Candidate reads a policy that is not installed, and so may belong to anyone,
// and judges it as Load would. The signer is the one beside it, or else the
// host's. A draft with no signature at all passes, and needsSignature says
// whether it would be refused for that once installed.
func Candidate(dirs config.Dirs, path string) (p *Policy, needsSignature bool, err error) {
	seen, err := recall(dirs)
	if err != nil {
		return nil, false, err
	}
	signerDir := filepath.Dir(path)
	if !safefs.Exists(filepath.Join(signerDir, signerName)) {
		search := searched(dirs.Config)
		installed, _ := locate(search) // a candidate may be meant to mend that
		signerDir = filepath.Dir(cmp.Or(installed, filepath.Join(search[len(search)-1], policyName)))
	}
	f, err := gather(path, signerDir, safefs.ReadAny)
	if err != nil {
		return nil, false, err
	}
	if f.bundle.Data != nil {
		p, err = f.open(seen.verdicts())
	} else if content, invalid := config.ParsePolicy(path, f.policy.Data); invalid != nil {
		err = invalid
	} else {
		p, needsSignature = &Policy{Policy: *content, Signature: Unsigned}, content.RequireSignature || f.signer != nil
	}
	if err == nil {
		err = seen.admit(p, "")
	}
	if err != nil {
		return nil, false, err
	}
	return p, needsSignature, nil
}

// Stamp verifies the signature of the policy at path, or of the installed one
// if path is empty, and writes the stamp beside it. An earlier stamp counts for
// nothing here.
func Stamp(dirs config.Dirs, path string) (stamp string, err error) {
	read := safefs.ReadAny
	if path == "" {
		read = safefs.ReadFile
		path, err = locate(searched(dirs.Config))
		if err != nil {
			return "", err
		}
		path = cmp.Or(path, filepath.Join(dirs.Config, dirName, policyName))
	}
	f, err := gather(path, filepath.Dir(path), read)
	if err != nil {
		return "", err
	}
	f.stamp.Data = nil
	p, err := f.open(verdicts{})
	if err != nil {
		return "", err
	}
	if p.Signature == Unsigned {
		return "", refuse(path, "is not signed, so a stamp would stand for nothing", "sign it, and put "+signerName+" beside it")
	}
	return f.stamp.Path, safefs.WriteFile(f.stamp.Path, []byte(f.stampLine()+"\n"), 0o644, safefs.Self())
}

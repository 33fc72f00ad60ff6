package managed

import (
	"cmp"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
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
	if !exists(filepath.Join(signerDir, signerName)) {
		search := searched(dirs.Config)
		installed, _ := locate(search) // a candidate may be meant to mend that
		signerDir = filepath.Dir(cmp.Or(installed, filepath.Join(search[len(search)-1], policyName)))
	}
	f, err := gather(path, signerDir, readAny)
	if err != nil {
		return nil, false, err
	}
	if f.bundle.Data != nil {
		p, err = f.open(seen.verdicts())
	} else if content, refusal := config.ParsePolicy(path, f.policy.Data); refusal != nil {
		err = refusal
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
	read := readAny
	if path == "" {
		read = readTrusted
		if path, err = locate(searched(dirs.Config)); err != nil {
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

// readAny reads a file whoever owns it.
func readAny(path string) (data []byte, err error) {
	f, err := os.Open(path)
	if err == nil {
		defer f.Close()
		data, err = io.ReadAll(io.LimitReader(f, maxFile+1))
	}
	if e, ok := errors.AsType[*fs.PathError](err); ok {
		return nil, errors.Join(e.Err, refuse(path, "cannot be read: "+e.Err.Error(), "name a file that this user can read"))
	} else if len(data) > maxFile {
		return nil, refuse(path, fmt.Sprintf("is larger than the limit of %d bytes", maxFile), "see that it is the right file")
	}
	return data, err
}

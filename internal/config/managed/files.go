package managed

import (
	"bytes"
	"crypto/sha256"
	"errors"
	"fmt"
	"io/fs"
	"path/filepath"

	"pullgate/internal/config"
	"pullgate/internal/digest"
	"pullgate/internal/safefs"
)

const (
	dirName      = "managed"
	policyName   = "managed.toml"
	signerName   = "signer.toml"
	bundleSuffix = ".sigstore.json"
	stampSuffix  = ".verified"

	maxFile = 1 << 20 // a bundle, a key, a trusted root
)

// locate returns the first policy file in dirs, or "". A directory that others
// could have emptied is a refusal even when it holds none.
func locate(dirs []string) (string, error) {
	for _, dir := range dirs {
		if !safefs.Exists(dir) {
			continue
		}
		if err := safefs.CheckDir(dir); err != nil {
			return "", refusal(err)
		}
		if path := filepath.Join(dir, policyName); safefs.Exists(path) {
			return path, nil
		}
		if path := filepath.Join(dir, signerName); safefs.Exists(path) {
			return "", refuse(path, "asks for a signed policy, but no "+policyName+" lies beside it", "put the policy there under that name, or remove this file too")
		}
	}
	return "", nil
}

// files is a policy with all that lies beside it, read once, so that the bytes
// that are verified are the bytes that are used. An absent file has nil Data.
type files struct {
	policy, bundle, signerFile, stamp config.File

	signer  *config.Signer
	anchors []config.File // the public keys, or the trusted root
}

func gather(path, signerDir string, read func(path string, limit int64) ([]byte, error)) (*files, error) {
	f := &files{policy: config.File{Path: path}, bundle: config.File{Path: path + bundleSuffix},
		stamp: config.File{Path: path + stampSuffix}, signerFile: config.File{Path: filepath.Join(signerDir, signerName)}}
	var err error
	for _, file := range []*config.File{&f.policy, &f.bundle, &f.signerFile, &f.stamp} {
		file.Data, err = read(file.Path, maxFile)
		if err != nil && (file == &f.policy || !errors.Is(err, fs.ErrNotExist)) {
			return nil, refusal(err)
		}
	}
	if f.signerFile.Data == nil {
		return f, nil
	}
	f.signer, err = config.ParseSigner(f.signerFile.Path, f.signerFile.Data)
	if err != nil {
		return nil, err
	}
	names := f.signer.PublicKeys
	if names == nil {
		names = []string{f.signer.TrustedRoot}
	}
	for _, name := range names {
		if !filepath.IsAbs(name) {
			name = filepath.Join(signerDir, name)
		}
		data, err := read(name, maxFile)
		if err != nil {
			return nil, refusal(err)
		}
		f.anchors = append(f.anchors, config.File{Path: name, Data: data})
	}
	return f, nil
}

// seal is a hash of everything that a verdict on the signature rests on.
func (f *files) seal() digest.Sum {
	h := sha256.New()
	for _, file := range append([]config.File{f.policy, f.bundle, f.signerFile}, f.anchors...) {
		fmt.Fprintf(h, "%d:%s", len(file.Data), file.Data)
	}
	return digest.Sum(h.Sum(nil))
}

func (f *files) stampLine() string { return "sha256:" + f.seal().String() }

// open verifies the policy, and only then parses it.
func (f *files) open(known verdicts) (*Policy, error) {
	signature, err := f.verify(known)
	if err != nil {
		return nil, err
	}
	content, err := config.ParsePolicy(f.policy.Path, f.policy.Data)
	if err != nil {
		return nil, err
	}
	if content.RequireSignature && signature == Unsigned {
		return nil, refuse(f.policy.Path+": require.signature", "is true, but the policy is not signed",
			"ship "+f.bundle.Path+" and "+f.signerFile.Path+" with it")
	}
	p := &Policy{Policy: *content, Signature: signature}
	for _, file := range append([]config.File{f.policy, f.bundle, f.signerFile, f.stamp}, f.anchors...) {
		p.paths = append(p.paths, file.Path)
	}
	if signature == Keyless {
		p.seal = f.seal()
	}
	return p, nil
}

func (f *files) verify(known verdicts) (Signature, error) {
	switch {
	case f.signer == nil && f.bundle.Data != nil:
		return "", refuse(f.signerFile.Path, "does not exist, so the signature "+f.bundle.Path+" cannot be checked", "ship it, naming the key or the identity that signs")
	case f.signer != nil && f.bundle.Data == nil:
		return "", refuse(f.bundle.Path, "does not exist, but "+f.signerFile.Path+" requires a signature", "sign the policy with cosign sign-blob, and ship the bundle")
	case f.stamp.Data != nil:
		if line := bytes.TrimSpace(withoutBOM(f.stamp.Data)); f.signer == nil || !bytes.EqualFold(line, []byte(f.stampLine())) {
			return "", refuse(f.stamp.Path, "does not match the policy, its signature and its signer, byte for byte", "make a new stamp with: pullgate managed stamp; or remove this one")
		}
		return ByStamp, nil
	case f.signer == nil:
		return Unsigned, nil
	case f.signer.PublicKeys != nil:
		return ByKey, f.verifyKey()
	}
	return Keyless, f.verifyKeyless(known)
}

func withoutBOM(data []byte) []byte { return bytes.TrimPrefix(data, []byte("\ufeff")) }

package managed

import (
	"crypto"
	"crypto/ecdsa"
	"crypto/elliptic"
	"crypto/rsa"
	"crypto/x509"
	"encoding/json"
	"encoding/pem"
	"slices"

	"pullgate/internal/config"
	"pullgate/internal/digest"
)

// bundle is as much of a cosign bundle as pullgate reads.
type bundle struct {
	Legacy           []byte `json:"base64Signature"`
	MessageSignature struct {
		Signature []byte `json:"signature"`
	} `json:"messageSignature"`
	DSSE     json.RawMessage `json:"dsseEnvelope"`
	Material struct {
		LogEntries []struct {
			IntegratedTime json.Number `json:"integratedTime"`
		} `json:"tlogEntries"`
	} `json:"verificationMaterial"`
}

const signAgain = "sign this very file with cosign sign-blob --bundle, and ship both unchanged"

func parseBundle(f config.File) (b bundle, err error) {
	switch err := json.Unmarshal(withoutBOM(f.Data), &b); {
	case err != nil:
		return b, refuse(f.Path, "is not a cosign bundle: "+err.Error(), signAgain)
	case b.DSSE != nil:
		return b, refuse(f.Path, "is an attestation (DSSE), as attest-blob makes it, and not a signature", signAgain)
	case b.signature() == nil:
		return b, refuse(f.Path, "holds no signature", signAgain)
	}
	return b, nil
}

func (b bundle) signature() []byte {
	if b.MessageSignature.Signature != nil {
		return b.MessageSignature.Signature
	}
	return b.Legacy
}

// verifyKey hashes the policy itself: the digest and the key hint in a bundle
// are not signed, and so decide nothing.
func (f *files) verifyKey() error {
	b, err := parseBundle(f.bundle)
	if err != nil {
		return err
	}
	var keys []verifier
	for _, file := range f.anchors {
		key, err := parseKey(file)
		if err != nil {
			return err
		}
		keys = append(keys, key)
	}
	digest := digest.Of(f.policy.Data)
	if slices.ContainsFunc(keys, func(signed verifier) bool { return signed(digest[:], b.signature()) }) {
		return nil
	}
	return refuse(f.bundle.Path, "is not a signature of "+f.policy.Path+" by a key of "+f.signerFile.Path+
		": another key made it, or the policy has changed since, if only in its line ends", signAgain)
}

type verifier func(digest, signature []byte) bool

func parseKey(f config.File) (verifier, error) {
	const fix = "put the cosign.pub that cosign generate-key-pair wrote in its place"
	block, rest := pem.Decode(withoutBOM(f.Data))
	if block == nil || block.Type != "PUBLIC KEY" {
		return nil, refuse(f.Path, "is not a PEM public key", fix)
	}
	if second, _ := pem.Decode(rest); second != nil {
		return nil, refuse(f.Path, "holds more than one key", "give each key a file of its own, and list them all in public_keys")
	}
	key, _ := x509.ParsePKIXPublicKey(block.Bytes) // a damaged key is of no type
	switch key := key.(type) {
	case *ecdsa.PublicKey:
		if key.Curve == elliptic.P256() {
			return func(digest, sig []byte) bool { return ecdsa.VerifyASN1(key, digest, sig) }, nil
		}
	case *rsa.PublicKey:
		if key.N.BitLen() >= 2048 {
			return func(digest, sig []byte) bool { return rsa.VerifyPKCS1v15(key, crypto.SHA256, digest, sig) == nil }, nil
		}
	}
	return nil, refuse(f.Path, "is neither an ECDSA P-256 key nor an RSA key of at least 2048 bits", fix)
}

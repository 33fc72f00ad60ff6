package signature

import (
	"bytes"
	"crypto"
	"errors"
	"fmt"
	"io"
	"slices"
	"strings"
	"time"

	"github.com/ProtonMail/go-crypto/openpgp"
	"github.com/ProtonMail/go-crypto/openpgp/armor"
	pgperrors "github.com/ProtonMail/go-crypto/openpgp/errors"
	"github.com/ProtonMail/go-crypto/openpgp/packet"
)

const (
	pgpBegin = "-----BEGIN PGP SIGNATURE-----\n"
	keyBegin = "-----BEGIN PGP PUBLIC KEY BLOCK-----"
	keyEnd   = "-----END PGP PUBLIC KEY BLOCK-----"

	exportKeys = "export the keys afresh: gpg --export --armor --export-options export-minimal KEY..."
)

// Keyring is a file of OpenPGP public keys.
type Keyring openpgp.EntityList

// ParsePGP reads armored public keys, in one block or in many. It passes over
// no key that it cannot read; the error is a *problem.Problem that names the line.
func ParsePGP(data []byte) (Keyring, error) {
	lines, err := keyLines(data)
	if err != nil {
		return nil, err
	}
	var ring Keyring
	blocks := map[string]string{} // by the fingerprints in them
	// The library reads one block only. cat may have joined two on one line.
	parts := strings.Split(strings.Join(lines, "\n"), keyBegin)
	line := strings.Count(parts[0], "\n")
	for _, part := range parts[1:] {
		block, _, closed := strings.Cut(part, keyEnd)
		keys, err := readKeys(keyBegin + block + keyEnd)
		if !closed || strings.Count(part, keyEnd) > 1 {
			err = errors.New("its first or last line is missing")
		}
		if err != nil {
			return nil, badFile(onLine(line), "starts a block of keys that cannot be read: "+err.Error(), exportKeys)
		}
		for _, key := range keys {
			// An older copy would go on vouching for a key that the newer one revokes.
			if other, twice := blocks[fingerprint(key)]; twice && other != block {
				return nil, badFile(onLine(line), "starts a second export of the key "+fingerprint(key), "keep only the newer one")
			}
			blocks[fingerprint(key)] = block
		}
		ring, line = append(ring, keys...), line+strings.Count(part, "\n")
	}
	if ring == nil || strings.Contains(parts[0], keyEnd) {
		return nil, badFile("the file", "has no key, or one without the line "+keyBegin, exportKeys)
	}
	return ring, nil
}

// readKeys is the library's ReadArmoredKeyRing, which would skip a bad key in silence.
func readKeys(armored string) (keys []*openpgp.Entity, err error) {
	block, err := armor.Decode(strings.NewReader(armored))
	if err != nil {
		return nil, errors.New("the empty line after its headers is missing")
	}
	for packets := packet.NewReader(block.Body); ; {
		key, err := openpgp.ReadEntity(packets)
		switch {
		case errors.Is(err, io.EOF) && keys != nil:
			return keys, nil
		case err != nil:
			return nil, err
		case key.PrivateKey != nil:
			return nil, errors.New("it holds a private key")
		case slices.ContainsFunc(keys, func(k *openpgp.Entity) bool { return bytes.Equal(k.PrimaryKey.Fingerprint, key.PrimaryKey.Fingerprint) }):
			return nil, errors.New("it holds the key " + fingerprint(key) + " twice")
		}
		keys = append(keys, key)
	}
}

func fingerprint(key *openpgp.Entity) string { return fmt.Sprintf("%X", key.PrimaryKey.Fingerprint) }

func (ring Keyring) verify(payload []byte, armored string, now time.Time) (signer string, err error) {
	sig, raw, err := readSignature(armored)
	if err != nil {
		return "", err
	}
	verifyAt := func(t time.Time) (*openpgp.Entity, error) {
		return openpgp.CheckDetachedSignature(openpgp.EntityList(ring), bytes.NewReader(payload), bytes.NewReader(raw),
			&packet.Config{Time: func() time.Time { return t }})
	}
	key, err := verifyAt(now)
	// The library calls a signature expired when the signer's clock is a second
	// ahead of ours. It says so only once the key has passed, by our clock.
	if errors.Is(err, pgperrors.ErrSignatureExpired) && sig.CreationTime.After(now) {
		key, err = verifyAt(sig.CreationTime)
	}
	by := fmt.Sprintf("is signed by the OpenPGP key %016X, ", *sig.IssuerKeyId)
	switch {
	case errors.Is(err, pgperrors.ErrUnknownIssuer):
		return "", errors.New(by + "which this host does not list")
	case errors.Is(err, pgperrors.ErrKeyRevoked):
		return "", errors.New(by + "which is revoked")
	case errors.Is(err, pgperrors.ErrKeyExpired):
		return "", errors.New(by + "which has expired or is not yet valid, by this host's copy and clock")
	case errors.Is(err, pgperrors.ErrSignatureExpired):
		return "", errors.New(by + "with a signature that has expired")
	case err != nil && key != nil:
		return "", fmt.Errorf("%sbut: %.80s", by, err.Error())
	case err != nil:
		return "", errMismatch
	}
	if identity := key.PrimaryIdentity(); identity != nil {
		signer = identity.Name + " "
	}
	return signer + "(OpenPGP key " + fingerprint(key) + ")", nil
}

// readSignature wants exactly one, where the library would take the first that
// is by a known key.
func readSignature(armored string) (sig *packet.Signature, raw []byte, err error) {
	block, err := armor.Decode(strings.NewReader(armored))
	if err == nil {
		raw, err = io.ReadAll(block.Body)
	}
	if err != nil {
		return nil, nil, errMalformed
	}
	rest := bytes.NewReader(raw)
	p, err := packet.Read(rest)
	sig, ok := p.(*packet.Signature)
	switch {
	case err != nil || !ok || sig.IssuerKeyId == nil:
		return nil, nil, errMalformed
	case rest.Len() > 0:
		return nil, nil, errTwice
	case slices.Contains([]crypto.Hash{crypto.MD5, crypto.SHA1, crypto.RIPEMD160}, sig.Hash):
		return nil, nil, errWeak
	}
	return sig, raw, nil
}

package remote

import (
	"context"
	"errors"
	"io"
	"net"
	"slices"
	"strings"

	"golang.org/x/crypto/ssh"
)

// HostKey is a key that a server showed. Nothing vouches for it yet.
type HostKey struct {
	Type        string // such as ssh-ed25519
	Fingerprint string // SHA256:…
	Line        string // for a known hosts file, without the newline
}

// ScanHostKeys asks an SSH server for its ed25519, ECDSA and RSA keys, and
// returns those that it has, in this order. It logs in only to r's jump host.
func (r Remote) ScanHostKeys(ctx context.Context, u URL) ([]HostKey, error) {
	o, err := r.order(u, "")
	if err != nil {
		return nil, err
	}
	c, err := o.start(ctx)
	if err != nil {
		return nil, err
	}
	shown, err := io.ReadAll(io.LimitReader(c, maxChatter))
	var keys []HostKey
	for err == nil && (len(shown) > 0 || keys == nil) {
		var key ssh.PublicKey
		key, _, _, shown, err = ssh.ParseAuthorizedKey(shown)
		if err == nil { // the fingerprint is not the child's to say
			keys = append(keys, HostKey{key.Type(), ssh.FingerprintSHA256(key), u.pinName() + " " + KeyText(key)})
		}
	}
	if ctx.Err() != nil {
		err = unreachable(u, ctx.Err())
	}
	return keys, c.close(err)
}

// scan runs in the child.
func (o *order) scan(out relay) error {
	w, err := o.way()
	if err != nil {
		return err
	}
	var shown strings.Builder
	seen := errors.New("the key is all that was wanted")
	for _, algorithms := range [][]string{
		{ssh.KeyAlgoED25519},
		{ssh.KeyAlgoECDSA256, ssh.KeyAlgoECDSA384, ssh.KeyAlgoECDSA521},
		{ssh.KeyAlgoRSASHA512, ssh.KeyAlgoRSASHA256},
	} {
		_, err = w.handshake(o.URL, &ssh.ClientConfig{HostKeyAlgorithms: algorithms,
			HostKeyCallback: func(_ string, _ net.Addr, key ssh.PublicKey) error {
				shown.Write(ssh.MarshalAuthorizedKey(key))
				return seen
			}})
		e, unshared := errors.AsType[*ssh.AlgorithmNegotiationError](err)
		if lacksType := unshared && slices.Equal(e.SupportedAlgorithms, algorithms); !lacksType && !errors.Is(err, seen) {
			break
		}
	}
	if shown.Len() == 0 {
		return noHandshake(o.URL, err)
	}
	defer out.end(ending{})
	return out.pass(strings.NewReader(shown.String()))
}

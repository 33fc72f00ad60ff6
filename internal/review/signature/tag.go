package signature

import (
	"bytes"
	"errors"
	"fmt"
	"time"

	"pullgate/internal/repo"
)

// VerifyTag judges the content of a tag object that a ref of this name points
// to. Without the name, an old release could come back as a new one.
func (k Keys) VerifyTag(rawTag []byte, name string, now time.Time) repo.Signature {
	// As in git, the signature is the last block, and covers all before it.
	start := bytes.LastIndex(rawTag, []byte("\n-----BEGIN ")) + 1
	if start == 0 {
		start = len(rawTag)
	}
	if len(rawTag)-start > maxSignature {
		return result("", errMalformed)
	}
	payload := rawTag[:start]
	signer, err := k.verify(payload, string(rawTag[start:]), now)
	if err == nil {
		err = checkName(payload, name)
	}
	return result(signer, err)
}

// checkName reads the third line, the only place where git takes a tag's name from.
func checkName(payload []byte, name string) error {
	lines := bytes.SplitN(payload, []byte("\n"), 4)
	if len(lines) < 4 || !bytes.HasPrefix(lines[2], []byte("tag ")) {
		return errors.New("has no name inside")
	}
	if inside := lines[2][len("tag "):]; string(inside) != name {
		return fmt.Errorf("was signed under another name, %.80q", inside)
	}
	return nil
}

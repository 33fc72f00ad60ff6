// Package signature verifies signed commits and tags, in process, against the keys that
// the host lists.
//
// What is verified is the commit's stored bytes, never a commit rebuilt from
// its fields. Keys are valid or not by the host's clock, since whoever holds a
// key chooses a commit's date. Where this differs from git verify-commit it is
// stricter; docs/signatures.md lists how.
package signature

import (
	"bytes"
	"errors"
	"fmt"
	"regexp"
	"strings"
	"time"
	"unicode/utf8"

	"pullgate/internal/plain"
	"pullgate/internal/problem"
	"pullgate/internal/repo"
)

const (
	maxKeyFile   = 4 << 20
	maxSignature = 64 << 10
)

// Keys are the keys that a host trusts. Either list may be empty.
type Keys struct {
	SSH Signers
	PGP Keyring
}

// Verify judges the content of a commit object, without its "commit N" header.
func (k Keys) Verify(rawCommit []byte, now time.Time) repo.Signature {
	payload, armored, err := split(rawCommit)
	if err != nil {
		return result("", err)
	}
	return result(k.verify(payload, armored, now))
}

func result(signer string, err error) repo.Signature {
	if err != nil {
		return repo.Signature{Flaw: plain.Clean(err.Error())}
	}
	return repo.Signature{Signer: plain.Clean(signer)}
}

// The errors of verify complete "the commit" or "the tag".
var (
	errMalformed = errors.New("has a malformed signature")
	errTwice     = errors.New("has more than one signature")
	errMismatch  = errors.New("does not match its signature: it was changed after it was signed")
)

func (k Keys) verify(payload []byte, armored string, now time.Time) (signer string, err error) {
	switch {
	case armored == "":
		return "", errors.New("is not signed")
	case strings.Count(armored, "-----BEGIN") > 1:
		return "", errTwice
	case strings.HasPrefix(armored, sshBegin):
		return k.SSH.verify(gitNamespace, payload, armored, now)
	case strings.HasPrefix(armored, pgpBegin):
		return k.PGP.verify(payload, armored, now)
	}
	return "", errors.New("has a signature that is neither SSH nor OpenPGP")
}

// split parts a commit into the bytes that were signed and its gpgsig header.
// As in git, gpgsig-sha256 is in neither.
func split(commit []byte) (payload []byte, armored string, err error) {
	var signature, header []byte
	var read int
	var committed, signed bool
	for line := range bytes.Lines(commit) {
		if line[0] == '\n' {
			break
		}
		read += len(line)
		name, value, _ := bytes.Cut(line, []byte(" "))
		if len(name) > 0 { // else the header goes on
			header = name
		}
		switch string(header) {
		case "gpgsig":
			if signed && len(name) > 0 {
				return nil, "", errTwice
			}
			signed, signature = true, append(signature, value...)
			fallthrough
		case "gpgsig-sha256":
			// Moved above the parents, it would hide them from git and still verify.
			if !committed || len(signature) > maxSignature {
				return nil, "", errMalformed
			}
		case "committer":
			committed = true
			fallthrough
		default:
			payload = append(payload, line...)
		}
	}
	return append(payload, commit[read:]...), string(signature), nil
}

var privateKey = regexp.MustCompile(`-----BEGIN [A-Z ]*PRIVATE KEY`)

// keyLines returns the trimmed lines of a key file, however it was saved.
func keyLines(data []byte) ([]string, error) {
	switch {
	case len(data) > maxKeyFile:
		return nil, badFile("the file", "is larger than 4 MiB", "list only the keys that may sign for this host")
	case bytes.IndexByte(data, 0) >= 0 && !utf8.Valid(data) || bytes.IndexByte(data, 0) == 1:
		return nil, badFile("the file", "is binary or UTF-16", "save it as UTF-8 text; export OpenPGP keys with: gpg --export --armor")
	case privateKey.Match(data):
		return nil, badFile("the file", "holds a private key", "put only public keys there, and take the private one off this host")
	}
	lines := strings.Split(strings.NewReplacer("\ufeff", "", "\r\n", "\n", "\r", "\n").Replace(string(data)), "\n")
	for i, line := range lines {
		lines[i] = strings.TrimSpace(line)
	}
	return lines, nil
}

// badFile is what the parsers return. The caller knows the file's name.

func badFile(place, cause, fix string) error { return problem.New(place, plain.Clean(cause), fix) }

func onLine(index int) string { return fmt.Sprint("line ", index+1) }

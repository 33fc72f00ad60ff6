package signature

import (
	"encoding/base64"
	"errors"
	"fmt"
	"regexp"
	"slices"
	"strings"
	"time"
	"unicode"

	"golang.org/x/crypto/ssh"

	"pullgate/internal/pattern"
	"pullgate/internal/problem"
)

// Signers is an allowed_signers file, as ssh-keygen(1) describes it.
type Signers []allowed

// allowed is one line.
type allowed struct {
	index         int
	principals    pattern.SSHList
	key           ssh.PublicKey
	authority     bool
	namespaces    pattern.SSHList
	after, before time.Time // inclusive; zero for no limit
}

func (a allowed) Place() string      { return onLine(a.index) }
func (a allowed) Names() string      { return string(a.principals) }
func (a allowed) Key() ssh.PublicKey { return a.key }

// ErrNoKey is within the problem of a file that holds only comments.
var ErrNoKey = errors.New("lists no key")

const lineForm = `write it as: ops@example.com ssh-ed25519 AAAA...`

// ParseSigners reads an allowed_signers file. It passes over no line that it
// does not understand; the error is a *problem.Problem that names the line.
func ParseSigners(data []byte) (Signers, error) {
	lines, err := keyLines(data)
	if err != nil {
		return nil, err
	}
	var signers Signers
	for i, line := range lines {
		if line == "" || line[0] == '#' {
			continue
		}
		a, err := parseLine(line)
		if err != nil {
			return nil, badFile(onLine(i), err.Error(), lineForm)
		}
		a.index = i
		signers = append(signers, a)
	}
	if signers == nil {
		return nil, &problem.Problem{Place: "the file", Cause: ErrNoKey.Error(), Fix: "add a line for each signer; " + lineForm, Err: ErrNoKey}
	}
	return signers, nil
}

// parseLine reads "principals [options] type key [comment]".
func parseLine(line string) (a allowed, err error) {
	words := fields(line, unicode.IsSpace)
	at := slices.IndexFunc(words, func(w string) bool { return strings.HasPrefix(w, "AAAA") }) - 1
	switch {
	case strings.HasPrefix(line, "-----BEGIN PGP"):
		return a, errors.New("starts an OpenPGP key, which belongs in the file of pgp_keys")
	case at < 0:
		return a, errors.New("has no SSH public key, or a quote that is not closed")
	case at == 0:
		return a, errors.New("has no name before the key")
	case at > 2:
		return a, errors.New("has too many words before the key: join names, and options, by commas without spaces")
	}
	a.key, err = parseKey(words[at], words[at+1])
	if err != nil {
		return a, err
	}
	a.principals = pattern.SSHList(strings.Trim(words[0], `"`))
	if a.principals == "" || misplaced.MatchString(words[0]) {
		return a, errors.New("has no name, and a space, before its options")
	}
	if at == 2 {
		err = a.setOptions(words[1])
	}
	return a, err
}

// misplaced finds options among the names, where they would silently set no limit.
var misplaced = regexp.MustCompile(`(?i)(^|,)(cert-authority(,|$)|(namespaces|valid-after|valid-before)=)`)

func parseKey(kind, encoded string) (ssh.PublicKey, error) {
	blob, decodeErr := base64.StdEncoding.DecodeString(encoded)
	key, err := ssh.ParsePublicKey(blob)
	if decodeErr != nil || err != nil {
		return nil, errors.New("has a key that is damaged, cut short or of an unknown type")
	}
	if _, ok := key.(*ssh.Certificate); ok {
		return nil, errors.New("has a certificate: list the key of its authority, after the option cert-authority")
	}
	if !strings.EqualFold(kind, key.Type()) {
		return nil, fmt.Errorf("has a key of type %s after the word %.40q", key.Type(), kind)
	}
	return key, nil
}

func (a *allowed) setOptions(list string) (err error) {
	seen := map[string]bool{}
	for _, option := range fields(list, func(r rune) bool { return r == ',' }) {
		name, value, valued := strings.Cut(option, "=")
		name, value = strings.ToLower(name), strings.Trim(value, `"`)
		switch {
		case seen[name]:
			return fmt.Errorf("has the option %s twice", name)
		case name == "cert-authority" && !valued:
			a.authority = true
		case name == "namespaces" && value != "":
			a.namespaces = pattern.SSHList(value)
		case name == "valid-after":
			a.after, err = parseTime(value)
		case name == "valid-before":
			a.before, err = parseTime(value)
		default:
			return fmt.Errorf(`has %.40q, which is none of the options cert-authority, namespaces="git", valid-after="DATE" and valid-before="DATE"`, option)
		}
		seen[name] = true
		if err != nil {
			return err
		}
	}
	if !a.before.IsZero() && !a.before.After(a.after) {
		return errors.New("has a valid-before that is not later than its valid-after")
	}
	return nil
}

var timeForm = regexp.MustCompile(`^(\d{8}|\d{12}|\d{14})((?i)Z|UTC)?$`)

func parseTime(s string) (time.Time, error) {
	if m := timeForm.FindStringSubmatch(s); m != nil {
		zone := time.Local
		if m[2] != "" {
			zone = time.UTC
		}
		if t, err := time.ParseInLocation("20060102150405"[:len(m[1])], m[1], zone); err == nil && t.Unix() > 0 {
			return t, nil
		}
	}
	return time.Time{}, fmt.Errorf("has the time %.40q, which is not YYYYMMDD[HHMM[SS]][Z]", s)
}

// fields splits s at the separators that stand outside double quotes.
func fields(s string, separator func(rune) bool) (words []string) {
	quoted, start := false, 0
	for i, r := range s {
		quoted = quoted != (r == '"')
		if !quoted && separator(r) {
			words, start = append(words, s[start:i]), i+len(string(r))
		}
	}
	return slices.DeleteFunc(append(words, s[start:]), func(w string) bool { return w == "" })
}

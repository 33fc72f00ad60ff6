package tags

import "strings"

// version sorts as a string. The empty one is none, and below all others.
type version string

// The marks in a version, in their order. All are below any character of a name.
const (
	markPrerelease = "\x00"
	markRelease    = "\x01"
	markDot        = "\x02"
	markNumber     = "\x03"
)

// parse reads numbers, then perhaps "-" and a pre-release, then perhaps "+" and a
// build, which has no part in the order. s is at most MaxName long.
func parse(s string) (v version, prerelease bool) {
	s, build, hasBuild := strings.Cut(strings.TrimPrefix(s, "v"), "+")
	if digits(s) == 0 || hasBuild && !isLabel(build) {
		return "", false
	}
	joiners := "._"
	if strings.HasPrefix(s[digits(s):], "-") { // a date
		joiners = "._-"
	}
	key, significant := make([]byte, 0, 64), 0
	for {
		n := digits(s)
		if key = appendNumber(key, s[:n]); strings.Trim(s[:n], "0") != "" {
			significant = len(key) // v2.0.0 is v2
		}
		if s = s[n:]; s == "" || !strings.Contains(joiners, s[:1]) || !startsWithNumber(s[1:]) {
			break
		}
		s = s[1:]
	}
	if key = key[:significant]; s == "" {
		return version(append(key, markRelease...)), false
	}
	label, dashed := strings.CutPrefix(s, "-")
	if !dashed || !isLabel(label) {
		return "", false
	}
	key = append(key, markPrerelease...)
	for label = strings.ReplaceAll(label, ".", markDot); label != ""; {
		n := digits(label)
		if n > 0 {
			key = appendNumber(key, label[:n])
		} else {
			key, n = append(key, label[0]), 1
		}
		label = label[n:]
	}
	return version(key), true
}

// appendNumber puts the length first, so that a number of any size sorts by its value.
func appendNumber(key []byte, number string) []byte {
	number = strings.TrimLeft(number, "0")
	return append(append(append(key, markNumber...), byte(len(number))), number...)
}

// digits counts those at the start.
func digits(s string) (n int) {
	for n < len(s) && s[n] >= '0' && s[n] <= '9' {
		n++
	}
	return n
}

// startsWithNumber tells "29-rc" from "3fa9c1".
func startsWithNumber(s string) bool {
	n := digits(s)
	return n > 0 && (n == len(s) || strings.Contains("._-", s[n:n+1]))
}

// isLabel reports words of letters, digits, dashes and underscores, with dots between them.
func isLabel(s string) bool {
	for word := range strings.SplitSeq(s, ".") {
		if word == "" || strings.Trim(word, "0123456789abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ-_") != "" {
			return false
		}
	}
	return true
}

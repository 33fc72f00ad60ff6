// Package instance names an instance: one branch that one host follows.
package instance

import (
	"errors"
	"fmt"
	"regexp"
)

// Name is the name of an instance.
type Name string

var nameForm = regexp.MustCompile(`^[a-z0-9][a-z0-9-]{0,31}$`)

// ParseName accepts the names that are safe in a path and in a unit's name.
func ParseName(s string) (Name, error) {
	switch {
	case s == "listener":
		return "", errors.New(`"listener" is not an instance name: listener.toml is the listener's config`)
	case !nameForm.MatchString(s):
		return "", fmt.Errorf("%.40q is not an instance name: use 1 to 32 of a-z, 0-9 and -, and no - at the start", s)
	}
	return Name(s), nil
}

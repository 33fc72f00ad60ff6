package pack

import (
	"errors"
	"fmt"
	"io"
	"syscall"

	"pullgate/internal/problem"
)

// Damage says that bytes are not what they should be, or that an object is not
// there. A full disk, a lack of descriptors or a deadline is none, and so never
// makes a repair drop objects.
type Damage struct{ Err error }

func (d Damage) Error() string { return d.Err.Error() }
func (d Damage) Unwrap() error { return d.Err }

// Damagef describes a Damage.
func Damagef(format string, args ...any) error { return Damage{fmt.Errorf(format, args...)} }

// IsDamage reports a Damage, or a disk that cannot read what it holds.
func IsDamage(err error) bool {
	_, ok := errors.AsType[Damage](err)
	return ok || errors.Is(err, syscall.EIO)
}

// ErrMissing is within the Damage of an object that is nowhere.
var ErrMissing = errors.New("is missing")

// ErrOverBudget is a pack that inflates to more than Intake.Budget.
var ErrOverBudget = errors.New("the pack holds more than was asked for")

// PastLimit refuses a repo for its size.
func PastLimit(format string, args ...any) error {
	return &problem.Problem{Place: "repo.url", Cause: "the repo is past a fixed limit: " + fmt.Sprintf(format, args...),
		Fix: "follow a smaller repo, or a branch with a shorter history"}
}

// input lies under a decoder of go-git, whose errors do not tell a failed read
// from wrong bytes.
type input struct {
	io.Reader
	count int64
	err   error
}

func (in *input) Read(p []byte) (int, error) {
	n, err := in.Reader.Read(p)
	in.count += int64(n)
	if in.err == nil && !errors.Is(err, io.EOF) {
		in.err = err
	}
	return n, err
}

// explain gives the failed read behind a decoder's error, or else a Damage.
func (in *input) explain(err error) error {
	switch {
	case err == nil:
		return nil
	case in.err != nil:
		return in.err
	case errors.Is(err, io.EOF):
		return Damage{io.ErrUnexpectedEOF}
	}
	return Damage{err}
}

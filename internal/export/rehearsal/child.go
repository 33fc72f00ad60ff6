package rehearsal

import (
	"context"
	"encoding/gob"
	"io"
	"os"
	"reflect"

	"golang.org/x/sys/unix"

	"pullgate/internal/command"
	"pullgate/internal/export/filesync"
	"pullgate/internal/export/sandbox"
	"pullgate/internal/export/syncplan"
	"pullgate/internal/repo"
	"pullgate/internal/safefs"
)

// childArg is the child's whole command line. Its order comes on descriptor 3,
// which sudo does not pass on.
const childArg = "rehearse"

// Main is the child, if args (without the program's name) ask for it. A program
// that uses a Stage calls it first, and exits with status if handled.
func Main(args []string) (status int, handled bool) {
	if len(args) != 1 || args[0] != childArg {
		return 0, false
	}
	var st unix.Stat_t
	if unix.Fstat(3, &st) != nil || st.Mode&unix.S_IFMT != unix.S_IFIFO {
		return 2, true
	}
	var o order
	if gob.NewDecoder(os.NewFile(3, "order")).Decode(&o) != nil {
		return 2, true
	}
	if safefs.PassNoDescriptor() != nil || gob.NewEncoder(os.NewFile(4, "report")).Encode(o.serve()) != nil {
		return 1, true
	}
	return 0, true
}

func (o *order) serve() (rep report) {
	unix.Umask(0o022)
	spots := spotsIn(reflect.ValueOf(&o.Plan), nil)
	if err := makeView(spots, o.State, o.Commands == nil); err != nil {
		return report{Refused: err.Error()}
	} else if o.Commands == nil {
		return rep
	}
	if err := o.sync(spots); err != nil {
		return report{Error: err.Error()}
	}
	for _, c := range o.Commands {
		res := sandbox.Runner{Output: os.Stdout}.Run(context.Background(), c)
		if rep.Results = append(rep.Results, res); res.Outcome != command.Passed {
			break
		}
	}
	return rep
}

func (o *order) sync(spots []*syncplan.Spot) error {
	places := map[syncplan.Place]*syncplan.Place{} // each spot arrived with a copy of its own
	for _, s := range spots {
		if places[*s.Place] == nil {
			places[*s.Place] = s.Place
		}
		s.Place = places[*s.Place]
	}
	for _, step := range o.Plan.Put {
		if step.Entry != nil {
			step.Entry.Made = nil // its text is among the blobs
		}
	}
	o.Plan.SaveAs = 0 // a rehearsal records nothing
	blobs := os.NewFile(5, "blobs")
	files := filesync.Files{Name: o.Name, State: o.State, Locked: func() bool { return false },
		Blob: func(id repo.SHA) (io.ReadCloser, error) {
			e, ok := o.Blobs[id]
			if !ok {
				return nil, repo.ErrNotFetched
			}
			return io.NopCloser(io.NewSectionReader(blobs, e.At, e.Size)), nil
		}}
	if err := files.Prepare(o.Plan); err != nil {
		return err
	}
	_, err := files.Sync(o.Plan)
	return err
}

// spotsIn finds every spot of a plan by its type. A list of the plan's fields
// could miss a new one, whose steps would then reach the real disk.
func spotsIn(v reflect.Value, found []*syncplan.Spot) []*syncplan.Spot {
	switch v.Kind() {
	case reflect.Pointer:
		return spotsIn(v.Elem(), found)
	case reflect.Slice:
		for i := range v.Len() {
			found = spotsIn(v.Index(i), found)
		}
	case reflect.Struct:
		if v.Type() != reflect.TypeFor[syncplan.Spot]() {
			for i := range v.NumField() {
				found = spotsIn(v.Field(i), found)
			}
		} else if s := v.Addr().Interface().(*syncplan.Spot); s.Place != nil {
			found = append(found, s)
		}
	}
	return found
}

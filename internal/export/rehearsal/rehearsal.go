// Package rehearsal tries a sync out in a private view of the host, and runs the
// validate commands there. They find the new files at their real paths, beside
// the host's own.
//
// The view belongs to a child, which is pullgate started again in a mount
// namespace of its own: no thread of it can see the real places. It lays an
// overlay, held in memory, on each place and on the state directory, and runs the
// one sync there. All that this sync writes ends with the child. The view is no
// sandbox: a validate command is approved, and runs as root.
package rehearsal

import (
	"encoding/gob"
	"errors"
	"fmt"
	"io"
	"os"
	"os/exec"
	"syscall"

	"pullgate/internal/command"
	"pullgate/internal/export/filesync"
	"pullgate/internal/export/syncplan"
	"pullgate/internal/instance"
	"pullgate/internal/plain"
	"pullgate/internal/repo"
	"pullgate/internal/safefs"
)

// Stage rehearses the syncs of one instance.
type Stage struct {
	Files  filesync.Files
	Output io.Writer // gets the lines of the commands; may be nil
}

// order is what the child is to do. Without commands, it only makes the view.
type order struct {
	Name     instance.Name
	State    string
	Plan     syncplan.Plan
	Blobs    map[repo.SHA]extent
	Commands []command.Spec
}

// extent is where a blob lies in the file that the child is given.
type extent struct{ At, Size int64 }

// report is the child's answer.
type report struct {
	Refused string // why there is no view
	Error   string // why the sync failed in it
	Results []command.Result
}

// Run carries the plan out in the view, and then runs the commands in it until
// one does not pass. With an error, none has judged the files. Without commands it
// only tries to make the view, which works in the sandbox of the run unit too.
func (s Stage) Run(plan syncplan.Plan, commands []command.Spec) (_ []command.Result, err error) {
	if os.Geteuid() != 0 {
		return nil, refused("pullgate does not run as root")
	}
	o := order{Name: s.Files.Name, State: s.Files.State, Plan: plan, Commands: commands}
	var blobs *os.File
	if commands != nil {
		if blobs, err = os.CreateTemp(o.State, safefs.TempPrefix); err != nil {
			return nil, err
		}
		defer blobs.Close()
		if err := os.Remove(blobs.Name()); err != nil {
			return nil, err
		}
		if o.Blobs, err = s.gather(plan, blobs); err != nil {
			return nil, err
		}
	}
	switch rep, err := s.start(o, blobs); {
	case err != nil:
		return nil, fmt.Errorf("the rehearsal for validate ended without a report: %w", err)
	case rep.Refused != "":
		return nil, refused(rep.Refused)
	case rep.Error != "":
		return nil, errors.New("the sync failed in the rehearsal for validate, which holds its files in memory: " + rep.Error)
	default:
		return rep.Results, nil
	}
}

func refused(why string) error {
	return &syncplan.Obstacle{Cause: "this host cannot rehearse it for validate: " + plain.Clean(why),
		Fix: "validate needs root, mount namespaces and overlayfs; " +
			"allow them, as in a container's settings, or take sync.validate out"}
}

// gather writes the content of the plan's files to one file, so that the child
// needs no store.
func (s Stage) gather(plan syncplan.Plan, to io.Writer) (map[repo.SHA]extent, error) {
	all, end := map[repo.SHA]extent{}, int64(0)
	for _, step := range plan.Put {
		if step.Entry == nil || !step.Entry.Regular() || all[step.Entry.ID].Size > 0 {
			continue
		}
		blob, err := step.Entry.Open(s.Files.Blob)
		if err != nil {
			return nil, err
		}
		size, err := io.Copy(to, blob)
		if err := errors.Join(err, blob.Close()); err != nil {
			return nil, err
		}
		all[step.Entry.ID], end = extent{end, size}, end+size
	}
	return all, nil
}

// start runs the child to its end. It has a session of its own, so that a stop of
// pullgate lets the running command end, as it does any approved one.
func (s Stage) start(o order, blobs *os.File) (rep report, err error) {
	theirs, orders, err := os.Pipe()
	if err != nil {
		return rep, err
	}
	defer orders.Close()
	answer, answerTo, err := os.Pipe()
	if err != nil {
		return rep, errors.Join(err, theirs.Close())
	}
	defer answer.Close()

	cmd := exec.Command("/proc/self/exe", childArg)
	cmd.Args[0], cmd.Env, cmd.Dir, cmd.Stdout = "pullgate", []string{}, "/", s.Output
	cmd.ExtraFiles = []*os.File{theirs, answerTo, blobs}
	// With this flag, Go also cuts every mount off from the host's.
	cmd.SysProcAttr = &syscall.SysProcAttr{Setsid: true, Unshareflags: syscall.CLONE_NEWNS}
	err = cmd.Start()
	theirs.Close()
	answerTo.Close()
	if err != nil {
		return report{Refused: fmt.Sprintf("it gets no mount namespace (%v)", errors.Unwrap(err))}, nil
	}
	if err = gob.NewEncoder(orders).Encode(o); err == nil {
		err = gob.NewDecoder(answer).Decode(&rep)
	}
	orders.Close()
	return rep, errors.Join(err, cmd.Wait())
}

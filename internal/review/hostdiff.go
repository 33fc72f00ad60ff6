package review

import (
	"bytes"
	"cmp"
	"io"
	"slices"
	"strings"

	"pullgate/internal/export/syncplan"
	"pullgate/internal/pattern"
	"pullgate/internal/repo"
	"pullgate/internal/review/diff"
)

// HostDiff is how the synced files differ from the applied commit.
type HostDiff struct {
	Files []HostFile
	// Patch leads from the commit to the host, with the repo's paths.
	Patch     []byte
	Unchecked []syncplan.Spot
}

// HostFile is one path that differs, as the step that would put it right.
type HostFile struct {
	syncplan.Step
	// Omitted is why Patch lacks a change of its content.
	Omitted Omission
}

// inOthersDir is a file that may be any other of root's, moved or linked there.
const inOthersDir Omission = "in another user's directory"

// DiffHost reads the files that plan, which leads to the applied commit, would change.
func DiffHost(store repo.Reader, host syncplan.Files, plan syncplan.Plan, hide pattern.Globs) (HostDiff, error) {
	h, secret, budget := HostDiff{Unchecked: plan.Unchecked}, hide.Matcher(), diff.Budget(maxDiffSteps)
	dirs := slices.DeleteFunc(slices.Clone(plan.Dirs), func(s syncplan.Step) bool { return s.Was.Presence != syncplan.Directory })
	steps := slices.Concat(plan.Remove, dirs, plan.Put)
	slices.SortFunc(steps, func(a, b syncplan.Step) int { return strings.Compare(a.Path, b.Path) })
	for _, step := range steps {
		file := HostFile{Step: step}
		var onHost *repo.Entry
		if step.Was.Presence == syncplan.Present {
			onHost = &repo.Entry{Path: step.Source(), Mode: step.Was.Mode, ID: step.Was.ID}
		}
		var err error
		switch {
		case step.Entry == nil && onHost == nil, step.Entry != nil && step.Entry.ID == step.Was.ID: // its mode or owner
		case hiddenAt(secret, step):
			file.Omitted = Hidden
		case onHost != nil && step.Was.Theirs:
			file.Omitted = inOthersDir
		default:
			file.Omitted, err = h.add(store, host, step, onHost, &budget)
		}
		if err != nil {
			return h, err
		}
		h.Files = append(h.Files, file)
	}
	return h, nil
}

// hiddenAt takes a file that the commit lacks to be made from all that it could be.
func hiddenAt(patterns *pattern.Matcher, step syncplan.Step) bool {
	unknown := &repo.Entry{Path: step.Source()}
	if step.Place.Vars.On() {
		unknown.Made = &repo.Made{Vars: step.Place.Vars.Files.List()}
	}
	return hidden(patterns, cmp.Or(step.Entry, unknown))
}

func (h *HostDiff) add(store repo.Reader, host syncplan.Files, step syncplan.Step, onHost *repo.Entry, budget *diff.Budget) (Omission, error) {
	old, omitted, err := readText(store, step.Entry)
	if err != nil || omitted != "" {
		return omitted, err
	}
	var now []byte
	if onHost != nil {
		now, err = host.Read(step.Spot, maxDiffFileBytes+1)
		onHost.Size = int64(len(now))
	}
	if err == nil {
		now, omitted, err = readText(oneBlob{data: now}, onHost)
	}
	if err != nil || omitted != "" {
		return omitted, err
	}
	edit, ok := diff.Lines(string(old), string(now), budget)
	if !ok {
		return TooLarge, nil
	}
	inRepo := step.Entry
	if inRepo != nil && inRepo.Made != nil { // a hot-fix belongs in the template
		inRepo = &repo.Entry{Path: inRepo.Source(), Mode: inRepo.Mode, ID: inRepo.ID, Size: inRepo.Size}
		if onHost != nil {
			onHost.Path = inRepo.Path
		}
	}
	patch, fits := diff.Patch(inRepo, onHost, edit, MaxPlanPatch-len(h.Patch))
	if !fits {
		return TooLarge, nil
	}
	h.Patch = append(h.Patch, patch...)
	return "", nil
}

// oneBlob lets a file of the host be read as one of the repo is.
type oneBlob struct {
	repo.Reader
	data []byte
}

func (b oneBlob) Blob(repo.SHA) (io.ReadCloser, error) {
	return io.NopCloser(bytes.NewReader(b.data)), nil
}

package host

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"slices"

	"pullgate/internal/gate"
	"pullgate/internal/gate/history"
	"pullgate/internal/problem"
	"pullgate/internal/repo"
	"pullgate/internal/safefs"
)

// The history is two files of one JSON object per line. When the newer is full
// it replaces the older.
const (
	historyFile     = "history.jsonl"
	oldHistoryFile  = "history.1.jsonl"
	maxHistoryBytes = 4 << 20
)

// wholeLines reads a history file, less a last line that a crash cut.
func (h *Host) wholeLines(name string) ([]byte, error) {
	data, err := safefs.ReadFile(h.inState(name), maxHistoryBytes+gate.MaxStateBytes)
	return data[:bytes.LastIndexByte(data, '\n')+1], ifThere(err)
}

func lastEvent(lines []byte) uint64 {
	for _, line := range slices.Backward(bytes.Split(lines, []byte("\n"))) {
		if e := (history.Event{}); json.Unmarshal(line, &e) == nil && e.N > 0 {
			return e.N
		}
	}
	return 0
}

// end returns the number of the last event, and the size of the newer file.
func (s store) end() (last uint64, size int, err error) {
	lines, err := s.wholeLines(historyFile)
	if last, size = lastEvent(lines), len(lines); last == 0 && err == nil {
		lines, err = s.wholeLines(oldHistoryFile)
		last = lastEvent(lines)
	}
	return last, size, err
}

func (s store) Recorded() (uint64, error) {
	last, _, err := s.end()
	return last, err
}

func (s store) Record(events []history.Event) error {
	last, size, err := s.end()
	if err != nil {
		return err
	}
	var lines bytes.Buffer
	for _, e := range events {
		if e.N > last {
			err = errors.Join(err, json.NewEncoder(&lines).Encode(e))
		}
	}
	if err == nil && size >= maxHistoryBytes {
		size, err = 0, os.Rename(s.inState(historyFile), s.inState(oldHistoryFile))
	}
	if err != nil {
		return err
	}
	// Even with nothing to add it syncs: the last writer may have died before that.
	f, err := os.OpenFile(s.inState(historyFile), os.O_WRONLY|os.O_CREATE|os.O_APPEND, 0o600)
	if err != nil {
		return err
	}
	if err = f.Truncate(int64(size)); err == nil {
		_, err = f.Write(lines.Bytes())
	}
	if err = errors.Join(err, f.Sync(), f.Close()); err != nil || size > 0 {
		return err
	}
	return safefs.SyncDir(s.inState(""))
}

// History returns the events, oldest first, and takes no lock. With an error
// for damaged lines it still returns all the others.
func (h *Host) History() (events []history.Event, damage error) {
	// The newer file first: should it turn into the older meanwhile, the numbers
	// show the repeats.
	newer, err := h.wholeLines(historyFile)
	if err != nil {
		return nil, err
	}
	older, err := h.wholeLines(oldHistoryFile)
	if err != nil {
		return nil, err
	}
	const shortest = len(`{"n":1,"time":"2006-01-02T15:04:05Z","event":"","sha":""}`) + 2*len(repo.SHA{})
	count := bytes.Count(older, []byte("\n")) + bytes.Count(newer, []byte("\n"))
	events = slices.Grow(events, min(count, (len(older)+len(newer))/shortest)) // growing step by step would hold them twice
	for i, lines := range [][]byte{older, newer} {
		number := 0
		for line := range bytes.Lines(lines) {
			number++
			var e history.Event
			if json.Unmarshal(line, &e) != nil || e.N == 0 {
				damage = &problem.Problem{Place: h.inState([]string{oldHistoryFile, historyFile}[i]),
					Cause: fmt.Sprintf("line %d is damaged, and was left out", number), Fix: "delete that line"}
			} else if len(events) == 0 || e.N > events[len(events)-1].N {
				events = append(events, e)
			}
		}
	}
	return events, damage
}

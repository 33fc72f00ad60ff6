package config

import (
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"pullgate/internal/problem"
	"pullgate/internal/safefs"
)

// MaxDropIns is the most drop-ins of one config.
const MaxDropIns = 100

// DropInDir is the directory of the drop-ins of the config at path.
func DropInDir(path string) string { return strings.TrimSuffix(path, ".toml") + ".d" }

// ReadDropIns reads the drop-ins of the config at path, which must be root's.
func ReadDropIns(path string) ([]File, error) {
	dir := DropInDir(path)
	if !safefs.Exists(dir) {
		return nil, nil
	}
	if err := safefs.CheckDir(dir); err != nil {
		return nil, &problem.Refusal{Problems: problem.All(err)}
	}
	paths, err := ListDropIns(dir)
	if err != nil {
		return nil, err
	}
	return readFiles(paths, safefs.ReadFile)
}

// ListDropIns gives what a shell would for *.toml, and so no editor's hidden copy.
func ListDropIns(dir string) (paths []string, err error) {
	entries, err := os.ReadDir(dir)
	if err != nil {
		return nil, problem.Refuse(dir, "cannot be listed: "+err.Error(), "run this as root, or let this user read it")
	}
	for _, e := range entries {
		if isDropIn(e.Name()) {
			paths = append(paths, filepath.Join(dir, e.Name()))
		}
	}
	if len(paths) > MaxDropIns {
		return paths, problem.Refuse(dir, fmt.Sprintf("has %d drop-ins, and the limit is %d", len(paths), MaxDropIns),
			"join some of them into one file")
	}
	return paths, nil
}

func isDropIn(name string) bool {
	return strings.HasSuffix(name, ".toml") && !strings.HasPrefix(name, ".")
}

func readFiles(paths []string, read func(string, int64) ([]byte, error)) (files []File, err error) {
	var problems []*problem.Problem
	for _, path := range paths {
		data, err := read(path, MaxSize)
		files, problems = append(files, File{path, data}), append(problems, problem.All(err)...)
	}
	if problems != nil {
		return nil, &problem.Refusal{Problems: problems}
	}
	return files, nil
}

// spot is where a key, or an entry of [[sync]], is written.
type spot struct{ file, name string }

// merge decodes a config and its drop-ins into one table. The entries of
// [[sync]] add up, in the order of the files. No file overrides another.
func (r *reader) merge(files []File) (top table, entries []table, ok bool) {
	top, ok = table{}, true
	for _, f := range files {
		one := newReader(f.Path)
		t, isTOML := one.decode(f.Data)
		for i, entry := range one.takeSync(t) {
			r.spots[syncTable(len(entries))] = spot{f.Path, syncTable(i)}
			entries = append(entries, entry)
		}
		r.refusal.Problems, ok = append(r.refusal.Problems, one.refusal.Problems...), ok && isTOML
		r.addKeys(top, t, "", f.Path)
	}
	return top, entries, ok
}

func (r *reader) addKeys(to, from table, section, file string) {
	for _, leaf := range slices.Sorted(maps.Keys(from)) {
		name := section + leaf
		keys, isTable := from[leaf].(table)
		isSection := isTable && section == ""
		if to[leaf] == nil && isSection {
			to[leaf], r.spots[name] = table{}, spot{file, name}
		}
		switch earlier, wasSection := to[leaf].(table); {
		case isSection && wasSection:
			r.addKeys(earlier, keys, name+".", file)
		case to[leaf] == nil:
			to[leaf], r.spots[name] = from[leaf], spot{file, name}
		default:
			twice := problem.New(fmt.Sprintf("%.80s", name), "is set in "+r.spots[name].file+" too",
				"keep it in one of the two files: a drop-in adds keys, and overrides none")
			r.refusal.Problems = append(r.refusal.Problems, twice.In(file))
		}
	}
}

// PlaceOf names a key in the file that has it, or else its section.
func (r *reader) PlaceOf(key string) string {
	section, _, _ := strings.Cut(key, ".")
	for _, name := range []string{key, section} {
		if at, found := r.spots[name]; found {
			return at.file + ": " + at.name + key[len(name):]
		}
	}
	return r.path + ": " + key
}

// Placed puts a problem, whose place is a key, into that key's file.
func (r *reader) Placed(p *problem.Problem) *problem.Problem {
	placed := p.In(r.path)
	placed.Place = r.PlaceOf(p.Place)
	return placed
}

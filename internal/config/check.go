package config

import (
	"cmp"
	"path/filepath"
	"slices"
	"strings"

	"pullgate/internal/gitstore/remote"
	"pullgate/internal/instance"
	"pullgate/internal/safefs"
)

// Check judges a config, with its drop-ins after it, by their text alone: by the
// code that reads it on the host, less each look at that host's files and users.
// Its results are those of ParseInstance.
func (at Site) Check(name instance.Name, files ...File) (*Instance, error) {
	c, err := at.parse(name, files)
	if c == nil {
		return nil, err
	}
	if at.Listener != nil || !c.Rules.Chat {
		_ = c.TakeTeam(at.Listener, nil) // Refuse returns its problems too
	}
	r := c.Repo
	way := remote.Remote{URL: r.URL, Branch: r.Branch, Jump: r.Jump, Username: r.Username, AllowHTTPS: r.AllowHTTPS}
	return c, c.Refuse(way.CheckText()...)
}

// CheckDropIns judges drop-ins whose config is not at hand: each key and its
// value, but nothing that rests on another key.
func CheckDropIns(files ...File) error {
	r, c := newReader(files[0].Path), new(Instance)
	if top, entries, ok := r.merge(files); ok {
		c.spreadSync(r, top, entries, layers{})
		r.read("", top, c.keys())
	}
	return r.err()
}

// Checked is one config of CheckFiles.
type Checked struct {
	Paths []string // the config, and then its drop-ins
	Alone bool     // they are all drop-ins, whose config is not at hand
	Err   error
}

// CheckFiles checks the configs that a command line names, which may be anyone's.
//
// A file in a directory NAME.d stands for NAME.toml beside that directory. Where
// there is none, it is a drop-in of the config before it, as is any later file
// that has neither a repo.url nor drop-ins of its own.
func (at Site) CheckFiles(paths []string) (all []Checked) {
	for _, path := range paths {
		if filepath.Base(path) != listenerFile {
			continue
		}
		data, err := safefs.ReadAny(path, MaxSize)
		if err == nil {
			at.Listener, err = ParseListener(path, data, at.Policy)
		}
		if all = append(all, Checked{Paths: []string{path}, Err: err}); err != nil {
			at.Listener = nil
		}
	}
	seen := once{}
	for _, c := range seen.group(paths) {
		files, err := readFiles(c.Paths, seen.read)
		switch c.Err = cmp.Or(c.Err, err); {
		case c.Err != nil:
		case c.Alone:
			c.Err = CheckDropIns(files...)
		default:
			_, c.Err = at.Check(instance.Name(strings.TrimSuffix(filepath.Base(c.Paths[0]), ".toml")), files...)
		}
		all = append(all, c)
	}
	return all
}

// once reads each file once, since it may be a pipe.
type once map[string][]byte

func (o once) read(path string, limit int64) (data []byte, err error) {
	if o[path] == nil {
		o[path], err = safefs.ReadAny(path, limit)
	}
	return o[path], err
}

func (o once) group(paths []string) (groups []Checked) {
	for _, path := range paths {
		path = filepath.Clean(path)
		parent, inDropInDir := strings.CutSuffix(filepath.Dir(path), ".d")
		if inDropInDir && safefs.Exists(parent+".toml") && safefs.Exists(path) {
			path, inDropInDir = parent+".toml", false
		}
		last, hasDropIns := len(groups)-1, safefs.Exists(DropInDir(path))
		switch {
		case filepath.Base(path) == listenerFile:
		case slices.ContainsFunc(groups, func(c Checked) bool { return slices.Contains(c.Paths, path) }):
		case last >= 0 && !groups[last].Alone && (inDropInDir || !hasDropIns && !o.setsURL(path)):
			groups[last].Paths = append(groups[last].Paths, path)
		case hasDropIns:
			dropIns, err := ListDropIns(DropInDir(path))
			groups = append(groups, Checked{Paths: append([]string{path}, dropIns...), Err: err})
		default:
			groups = append(groups, Checked{Paths: []string{path}, Alone: inDropInDir})
		}
	}
	return groups
}

// setsURL is true also of a file that cannot be read, which is then refused by itself.
func (o once) setsURL(path string) bool {
	data, err := o.read(path, MaxSize)
	top, ok := newReader(path).decode(data)
	section, _ := top["repo"].(table)
	return err != nil || !ok || section["url"] != nil
}

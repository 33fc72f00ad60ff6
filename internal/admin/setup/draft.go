package setup

import (
	"encoding/json"
	"flag"
	"fmt"
	"reflect"
	"slices"

	"github.com/BurntSushi/toml"

	"pullgate/internal/config"
	"pullgate/internal/problem"
)

// entry is a key of a config that init writes.
type entry struct {
	key string
	// to points at the value. A zero one stands as a comment, if there is an
	// example, so that the key is left to the defaults and to a managed policy.
	to            any
	example, note string
	// With a usage, the flag is declared here and sets the value. A list's
	// flag may be repeated.
	flag, usage string
}

func (e entry) value() reflect.Value { return reflect.ValueOf(e.to).Elem() }

// draft is the entries of one file. Those of a section stand together.
type draft []entry

func (d draft) declare(flags *flag.FlagSet) {
	for _, e := range d {
		if e.usage == "" {
			continue
		}
		switch to := e.to.(type) {
		case *string:
			flags.StringVar(to, e.flag, "", e.usage)
		case *int64:
			flags.Int64Var(to, e.flag, 0, e.usage)
		case *bool:
			flags.BoolVar(to, e.flag, false, e.usage)
		case *[]string:
			flags.Func(e.flag, e.usage, func(s string) error { *to = append(*to, s); return nil })
		}
	}
}

func (d draft) text() []byte {
	text, open := []byte("# Changes need no restart. Check them with: pullgate doctor\n"), ""
	for _, e := range d {
		section, name := config.SplitKey(e.key)
		line := name + " = " + literal(e.to)
		if e.value().IsZero() && e.example == "" {
			continue
		} else if e.value().IsZero() {
			line = "# " + name + " = " + e.example
		}
		if e.note != "" {
			line = fmt.Sprintf("%-40s # %s", line, e.note)
		}
		if section != open {
			line, open = "\n["+section+"]\n"+line, section
		}
		text = append(text, line+"\n"...)
	}
	return text
}

// literal spells a value in TOML.
func literal(value any) string {
	text, _ := toml.Marshal(value) // strings, numbers, flags and lists always encode
	return string(text)
}

// noteKept names the flags that lost against a file, which the owner may have edited.
func (s *setUp) noteKept(path string, d draft, kept []config.Setting) {
	for _, e := range d {
		there := reflect.New(e.value().Type()).Interface()
		_ = json.Unmarshal(setting(kept, e.key).Value, there) // a value of another type differs too
		if e.flag != "" && !e.value().IsZero() && !reflect.DeepEqual(there, e.to) {
			s.term.Say("--%s differs from %s, which stays as it is. To change it, edit that file.", e.flag, path)
		}
	}
}

func setting(all []config.Setting, key string) config.Setting {
	if i := slices.IndexFunc(all, func(s config.Setting) bool { return s.Key == key }); i >= 0 {
		return all[i]
	}
	return config.Setting{}
}

// builtIn reports a key that neither the file nor a policy has set.
func builtIn(cfg *config.Instance, key string) bool {
	return setting(cfg.Settings(), key).Origin == config.FromBuiltIn
}

// refusal is for an answer that is wrong, as opposed to a step that failed. It
// leaves out the problems of the given keys or flags, and is nil if none is left.
func refusal(err error, except ...string) error {
	left := slices.DeleteFunc(slices.Clone(problem.All(err)), func(p *problem.Problem) bool { return slices.Contains(except, p.Subject()) })
	if len(left) == 0 {
		return nil
	}
	return &problem.Refusal{Problems: left}
}

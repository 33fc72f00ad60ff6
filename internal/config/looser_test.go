package config

import (
	"fmt"
	"maps"
	"path"
	"slices"
	"strings"
	"testing"
	"time"

	"pgregory.net/rapid"

	"pullgate/internal/digest"
	"pullgate/internal/export/install"
	"pullgate/internal/export/syncplan"
	"pullgate/internal/gate/quorum"
	"pullgate/test/tools"
)

// A model says for one key, without the product's tables, what a file may
// write, what a policy may bound, and whether what the rest of pullgate gets
// to see is within that bound.
type model struct {
	values []string
	bounds map[string]func() bool
}

// ladder has its values from the tightest to the loosest, and each is a bound.
func ladder[T comparable](got *T, spell func(T) string, steps ...T) model {
	m := model{bounds: map[string]func() bool{}}
	for i, step := range steps {
		m.values = append(m.values, spell(step))
		m.bounds[spell(step)] = func() bool { return slices.Contains(steps[:i+1], *got) }
	}
	return m
}

func asIs[T any](v T) string   { return fmt.Sprint(v) }
func quoted[T any](v T) string { return fmt.Sprintf("'%v'", v) }
func tightOff(got *bool) model { return ladder(got, asIs, false, true) }
func oneOf[T ~string](got *T, all ...T) model {
	return options(func() string { return quoted(*got) }, spelled(all)...)
}

func spelled[S ~[]T, T any](all S) (out []string) {
	for _, v := range all {
		out = append(out, quoted(v))
	}
	return out
}

func bracket(items []string) string { return "[" + strings.Join(items, ", ") + "]" }

func subsets(all []string) [][]string {
	sets := [][]string{nil}
	for _, v := range all {
		for _, set := range sets {
			sets = append(sets, append(slices.Clone(set), v))
		}
	}
	return sets
}

func options(got func() string, all ...string) model {
	m := model{all, map[string]func() bool{}}
	for _, set := range subsets(all)[1:] {
		m.bounds[bracket(set)] = func() bool { return slices.Contains(set, got()) }
	}
	return m
}

// globbed is oneOf with one more bound, a pattern.
func globbed(got *string, pattern string, all ...string) model {
	m := oneOf(got, all...)
	m.bounds[quoted(pattern)] = func() bool { ok, _ := path.Match(pattern, *got); return ok && !strings.Contains(*got, "..") }
	return m
}

func sets[S ~[]T, T ~string](got *S, within func(got, bound []string) bool, all ...T) model {
	m := model{bounds: map[string]func() bool{}}
	for _, set := range subsets(spelled(all)) {
		m.values = append(m.values, bracket(set))
		m.bounds[bracket(set)] = func() bool { return within(spelled(*got), set) }
	}
	return m
}

func subset(a, b []string) bool {
	return !slices.ContainsFunc(a, func(s string) bool { return !slices.Contains(b, s) })
}
func superset(a, b []string) bool { return subset(b, a) }

func instanceModels(c *Instance, dir string) map[string]model {
	r, recipe := &c.Rules, &c.Rules.Recipe
	const s, m, h = time.Second, time.Minute, time.Hour
	run := func(got *[]string) model {
		return options(func() string { return bracket(spelled(*got)) }, "[]", "['/bin/true']", "['/bin/true', 'x']")
	}
	file := func(got *string) model { return globbed(got, "/etc/*", "", "/etc/a", "/opt/a") }
	signers := func(got *File) model {
		model := oneOf(&got.Path, "", dir+"/a", dir+"/b")
		model.bounds[quoted("sha256:"+digest.Of([]byte("A=a")).String())] = func() bool { return string(got.Data) == "A=a" && r.Signed != "" }
		return model
	}
	env := signers(&c.Env)
	env.bounds = map[string]func() bool{
		quoted(dir + "/b"): func() bool { return slices.Equal(recipe.Env, []string{"A=b"}) },
		quoted("sha256:" + digest.Of([]byte("A=a")).String()): func() bool { return slices.Equal(recipe.Env, []string{"A=a"}) },
	}
	place := func(got func(syncplan.Place) string, all ...string) model {
		model := options(func() string { return quoted(got(r.Sync[0])) }, all...)
		for bound, within := range model.bounds {
			model.bounds[bound] = func() bool { return r.Sync == nil || within() }
		}
		return model
	}
	watchQuorum := ladder(&r.Quorum.NeedWatched, asIs, 3, 2, 1)
	for bound, within := range watchQuorum.bounds {
		watchQuorum.bounds[bound] = func() bool { return len(r.Watch) == 0 || within() }
	}
	mode := func(p syncplan.Perm) string { return strings.TrimPrefix(fmt.Sprintf("%04o", p), "0000") }
	to := new(string)
	syncTo := file(to)
	for bound, within := range syncTo.bounds {
		syncTo.bounds[bound] = func() bool { *to = append(r.Sync, syncplan.Place{})[0].To; return within() }
	}
	hook := func(command func(install.Hook) []string) model {
		got := new([]string)
		model := run(got)
		for bound, within := range model.bounds {
			model.bounds[bound] = func() bool { *got = command(append(recipe.Hooks, install.Hook{})[0]); return r.Sync == nil || within() }
		}
		return model
	}
	files := new([]string)
	vars := sets(files, subset, "a/v.toml", "b/v.toml")
	for bound, within := range vars.bounds {
		vars.bounds[bound] = func() bool { *files = append(r.Sync, syncplan.Place{})[0].Vars.Files.List(); return within() }
	}
	models := map[string]model{
		"profile":    oneOf(&c.Profile, "", "p"),
		"mode":       oneOf(&r.Mode, "ask", "auto", "off"),
		"on_failure": oneOf(&recipe.OnFailure, "pause", "rollback"),
		"host":       globbed(&r.Host, "web-*", "web-1", "db"),

		"repo.url":         globbed(&r.URL, "/srv/*", "/srv/a", "/srv/..", "/opt/a", "https://example.com/r"),
		"repo.branch":      globbed(&r.Branch, "rel/*", "main", "rel/1", "rel/1/2"),
		"repo.paths":       sets(&r.Scope, func(got, bound []string) bool { return bound == nil || got != nil && subset(got, bound) }, "a/**", "b/**"),
		"repo.deploy_key":  file(&c.Repo.DeployKey),
		"repo.known_hosts": file(&c.Repo.KnownHosts),
		"repo.tags":        oneOf(&r.Tags.Pattern, "", "v*"),
		"repo.prereleases": tightOff(&r.Tags.Prereleases),
		"repo.jump":        globbed(&c.Repo.Jump, "ops@*", "", "ops@a", "dba@a"),
		"repo.allow_https": tightOff(&c.Repo.AllowHTTPS),
		"repo.token_file":  file(&c.Repo.TokenFile),
		"repo.username":    oneOf(&c.Repo.Username, "", "a", "b"),
		"repo.ca_file":     file(&c.Repo.CAFile),

		"commands.check":         run(&r.Check),
		"commands.summary":       run(&r.Summary),
		"commands.apply":         run(&recipe.Apply),
		"commands.health":        run(&recipe.Health),
		"commands.trees":         options(func() string { return asIs(!recipe.NoTrees) }, "true", "false"),
		"commands.check_user":    oneOf(&c.CheckUser, "pullgate-check", "nobody"),
		"commands.check_network": tightOff(&c.CheckNetwork),
		"commands.check_timeout": ladder(&r.CheckTimeout, quoted, s, 5*m, h),
		"commands.apply_timeout": ladder(&recipe.Timeout, quoted, s, 30*m, h),
		"commands.health_wait":   ladder(&recipe.HealthWait, quoted, 0, s, m),
		"commands.health_soak":   ladder(&recipe.HealthSoak, quoted, m, s, 0),
		"commands.env_file":      env,
		"commands.report_output": tightOff(&recipe.ReportOutput),

		"sync.to":        syncTo,
		"sync.vars":      vars,
		"sync.validate":  hook(func(h install.Hook) []string { return h.Validate }),
		"sync.on_change": hook(func(h install.Hook) []string { return h.OnChange }),
		"sync.from":      place(func(p syncplan.Place) string { return p.From }, "''", "'a'", "'b'"),
		"sync.owner":     place(func(p syncplan.Place) string { return p.Owner.Name }, "''", "'db'", "'db:adm'"),
		"sync.mode":      place(func(p syncplan.Place) string { return mode(p.Mode) }, "''", "'0600'", "'0644'"),
		"sync.dir_mode":  place(func(p syncplan.Place) string { return mode(p.DirMode) }, "''", "'0700'", "'0755'"),

		"auto.paths":  sets(&r.Auto, subset, "a/**", "b/**"),
		"watch.paths": sets(&r.Watch, superset, "a", "b/**"),
		"diff.show":   oneOf(&r.Show, "names", "stat", "patch"),
		"diff.hide":   sets(&r.Hide, superset, "a", "b/**"),
		"diff.url":    globbed(&r.DiffURL, "https://a.example/*", "", "https://a.example/{new}", "https://b.example/{new}"),

		"signatures.allowed_signers": signers(&c.AllowedSigners),
		"signatures.pgp_keys":        signers(&c.PGPKeys),
		"signatures.require":         oneOf(&r.Signed, "tip", "all"),

		"limits.questions_per_day":  ladder(&r.QuestionsPerDay, asIs, 1, 10, 11),
		"limits.approval_ttl":       ladder(&r.ApprovalTTL, quoted, h, 12*h, 168*h),
		"limits.keep_within":        ladder(&recipe.KeepWithin, quoted, m, h, 0),
		"limits.alert_after":        ladder(&r.AlertAfter, quoted, m, h, 2*h),
		"limits.max_failed_tries":   ladder(&r.MaxFailedTries, asIs, 1, 2, 3),
		"limits.max_files":          ladder(&r.MaxFiles, asIs, 1, 100_000, 100_001),
		"limits.max_tree_bytes":     ladder(&r.MaxTreeBytes, asIs, 1, 1<<30, 1<<31),
		"limits.max_store_bytes":    ladder(&c.MaxStoreBytes, asIs, 1, 1<<32, 0),
		"limits.max_fetch_bytes":    ladder(&c.MaxFetchBytes, asIs, 1, 1<<31, 1<<32),
		"limits.fetch_timeout":      ladder(&c.FetchTimeout, quoted, s, 10*m, h),
		"limits.allow_older":        tightOff(&r.AllowOlder),
		"limits.refuse_symlinks":    ladder(&r.RefuseSymlinks, asIs, true, false),
		"limits.allow_lfs_pointers": tightOff(&r.AllowPointers),
		"limits.refuse_incomplete":  ladder(&r.RefuseIncomplete, asIs, true, false),

		"watch.quorum":       watchQuorum,
		"approval.quorum":    ladder(&r.Quorum.Need, asIs, 3, 2, 1),
		"approval.approvers": sets(&r.Quorum.Only, func(got, bound []string) bool { return bound == nil || got != nil && subset(got, bound) }, "ops", "dba"),

		"listener.enabled":       options(func() string { return asIs(r.Chat) }, "true", "false"),
		"listener.user":          oneOf(&c.ListenerUser, "pullgate", "daemon"),
		"listener.chat_commands": sets(&r.Words, subset, "status", "rollback"),
	}
	maps.Copy(models, scheduleModels(c))
	return models
}

func listenerModels(c *Listener) map[string]model {
	id := func(got *int64, all ...string) model { return options(func() string { return asIs(*got) }, all...) }
	return map[string]model{
		"profile":    oneOf(&c.Profile, "", "p"),
		"token_file": globbed(&c.TokenFile, "/etc/*", "", "/etc/a", "/opt/a"),
		"owner_id":   id(&c.OwnerID, "1", "2"),
		"chat_id":    id(&c.ChatID, "1", "-2"),
		"approvers": {[]string{"{}", "{ops = 1}", "{ops = 2}", "{dba = 1}"}, map[string]func() bool{
			"{}":        func() bool { return len(c.Approvers) == 0 },
			"{ops = 1}": func() bool { return len(c.Approvers) == 0 || c.Approvers[0] == quorum.Person{Name: "ops", ID: 1} },
		}},
		"topic_id":      id(&c.TopicID, "0", "2"),
		"instances":     sets(&c.Instances, subset, "web", "db"),
		"chat_commands": tightOff(&c.ChatCommands),
		"spool_dir":     globbed(&c.SpoolDir, "/var/*/*", "/var/spool/pullgate", "/opt"),
		"state_file":    globbed(&c.StateFile, "/var/*", "/var/a", "/opt"),
		"api_url":       globbed(&c.APIURL, "https://*.example", "https://a.example", "https://api.telegram.org"),
	}
}

// neverLooser draws a policy and a config that differ in a few keys, and holds
// each accepted config to every bound. It also sees that each key was tried
// with both outcomes, so that the property cannot pass by refusing everything.
func neverLooser(t *testing.T, section string, models map[string]model, bases []map[string]string, load func(string, *Policy) error) {
	names := slices.Sorted(maps.Keys(models))
	for _, name := range names {
		accepted, refused := 0, 0
		rapid.Check(t, func(t *rapid.T) {
			policy, file := []string{"version = 1", "[" + section + ".profiles.p]"}, maps.Clone(rapid.SampledFrom(bases).Draw(t, "base"))
			var bounds, defaults, profile []string
			holds := map[string]func() bool{}
			for _, key := range slices.Compact([]string{name, rapid.SampledFrom(names).Draw(t, "other")}) {
				m := models[key]
				draw := func(layer string) (string, bool) {
					return rapid.SampledFrom(m.values).Draw(t, key), rapid.IntRange(0, 3).Draw(t, layer) == 3
				}
				if key == name || rapid.Bool().Draw(t, "bounded") {
					bound := rapid.SampledFrom(slices.Sorted(maps.Keys(m.bounds))).Draw(t, "bound")
					bounds, holds[key+" = "+bound] = append(bounds, key+" = "+bound), m.bounds[bound]
				}
				if v, use := draw("default"); use {
					defaults = append(defaults, key+" = "+v)
				}
				if v, use := draw("profile"); use && key != "profile" {
					profile, file["profile"] = append(profile, key+" = "+v), "'p'"
				}
				if v, unset := draw("unset"); unset {
					delete(file, key)
				} else {
					file[key] = v
				}
			}
			policy = slices.Concat(policy, profile, []string{"[" + section + ".bounds]"}, bounds, []string{"[" + section + ".defaults]"}, defaults)
			p, err := ParsePolicy("managed.toml", []byte(strings.Join(policy, "\n")))
			if err != nil {
				return
			}
			var text string
			for key, v := range file {
				text += key + " = " + v + "\n"
			}
			if load(text, p) != nil {
				refused++
				return
			}
			accepted++
			for bound, within := range holds {
				if !within() {
					t.Fatalf("accepted, but past %s:\n%s\nunder:\n%s", bound, text, strings.Join(policy, "\n"))
				}
			}
		})
		if accepted == 0 || refused == 0 {
			t.Fatalf("%s: %d accepted and %d refused", name, accepted, refused)
		}
	}
}

func TestNoAcceptedInstanceIsLooserThanItsPolicy(t *testing.T) {
	dir := tools.Dir(t)
	put(t, dir, "a", "A=a")
	put(t, dir, "b", "A=b")
	c := new(Instance)
	base := map[string]string{"repo.url": "'/srv/a'", "commands.apply": "['/bin/true']", "commands.health": "['/bin/true']", "sync.to": "'/etc/a'"}
	signed := maps.Clone(base)
	signed["signatures.allowed_signers"] = quoted(dir + "/a")
	neverLooser(t, "instance", instanceModels(c, dir), []map[string]string{base, signed}, func(text string, p *Policy) error {
		got, err := parse(text, p)
		if err == nil {
			*c = *got
		}
		return err
	})
}

func TestNoAcceptedListenerIsLooserThanItsPolicy(t *testing.T) {
	c := new(Listener)
	base := map[string]string{"owner_id": "1", "chat_id": "1", "instances": "['web']"}
	neverLooser(t, "listener", listenerModels(c), []map[string]string{base}, func(text string, p *Policy) error {
		got, err := ParseListener("f", []byte(text), p)
		if err == nil {
			*c = *got
		}
		return err
	})
}

func TestEveryKeyHasABound(t *testing.T) {
	suits := map[kind][]typ{
		allowed: {typeText, typeNumber, typeFlag, typeCommand, typeWaves}, patterns: {typeText},
		ceiling: {typeNumber, typeSize, typeDuration, typeFlag}, floor: {typeNumber, typeDuration, typeFlag},
		entries: {typeList, typePeople}, added: {typeList}, hours: {typeList},
	}
	check := func(keys []key, models map[string]model) {
		for _, k := range keys {
			if !slices.Contains(suits[k.kind], k.typ) {
				t.Errorf("%s, a %s, has the kind of bound %q", k.name, k.typ, k.kind)
			}
			if len(models[k.name].bounds) == 0 {
				t.Errorf("%s has no model in this file, so nothing tests its bound", k.name)
			}
		}
	}
	models := instanceModels(new(Instance), "")
	maps.Copy(models, fleetModels(new(Instance), ""))
	check(new(Instance).keys(), models)
	check(new(Listener).keys(), listenerModels(new(Listener)))
}

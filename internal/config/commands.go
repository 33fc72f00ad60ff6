package config

import (
	"fmt"
	"path"
	"strings"
	"time"
)

func (c *Instance) commandsSection() section {
	r, recipe := &c.Rules, &c.Rules.Recipe
	trees := flag(new(bool), true)
	trees.set = func(v value) { recipe.NoTrees = v.isZero() }
	return section{check: c.checkCommands, keys: []key{
		{"commands.check", allowed, argvField(&r.Check).beforeSync(), "Judges a commit's tree before the question, unprivileged."},
		{"commands.summary", allowed, argvField(&r.Summary).beforeSync(), "Prints text for the question, unprivileged."},
		{"commands.apply", allowed, argvField(&recipe.Apply), "Applies the commit, as root. Required unless `sync.to` is set."},
		{"commands.health", allowed, argvField(&recipe.Health), "Tells whether the apply worked, as root."},
		{"commands.trees", allowed, trees.offUnder("commands.apply", "commands.health"),
			"Export the commit for `apply` and `health`. Set `false` if they [read no tree](services.md#commands-that-read-no-tree)."},
		{"commands.check_user", allowed, text(&c.CheckUser, "pullgate-check", userName), "The user that runs `check` and `summary`."},
		{"commands.check_network", ceiling, flag(&c.CheckNetwork, false), "Leave `check` and `summary` the network."},
		{"commands.check_timeout", ceiling, duration(&r.CheckTimeout, 5*time.Minute, instant, day), "The time for `check`, and for `summary`."},
		{"commands.apply_timeout", ceiling, duration(&recipe.Timeout, 30*time.Minute, instant, day), "The time for `apply`, and for each run of `health`, `validate` and `on_change`."},
		{"commands.health_wait", ceiling, duration(&recipe.HealthWait, 0, 0, day), "How long `health` is tried again until it passes."},
		{"commands.health_soak", floor, duration(&recipe.HealthSoak, 0, 0, day), "How long `health` must then keep passing."},
		{"commands.env_file", patterns, gateFile(&c.Env), "A file of `KEY=value` lines for `apply`, `health`, `validate` and `on_change`."},
		{"commands.report_output", ceiling, flag(&recipe.ReportOutput, false), "Put the last lines of one of those that fails into the report. With `diff.hide`, those of `check` need it too."},
	}}
}

func (c *Instance) checkCommands() {
	r := &c.Rules
	r.Recipe.Env = c.parseEnv(c.Env)
	if r.Recipe.Apply == nil && c.places[0].To == "" && !c.refused["sync.to"] && c.Fleet.Members.Path == "" {
		c.missing("commands.apply", "is missing", `set it under [commands], such as apply = ["/usr/local/sbin/install-config"], or set sync.to`)
	}
	if r.Recipe.Health != nil || c.refused["commands.health"] {
		return
	}
	// With no health command there is no soak, whatever its key says.
	soak, wait := c.get("commands.health_soak"), c.get("commands.health_wait")
	if soak.bound != nil && !soak.allows(*soak.bound, value{}) {
		c.violation(soak, "having no commands.health")
	} else if soak.demanded() || wait.origin == FromFile && wait.demanded() {
		c.missing("commands.health", "is missing, but health_wait or health_soak is set", "set it, or take those keys out")
	}
	r.Recipe.HealthWait, r.Recipe.HealthSoak = 0, 0
}

func program(s string) (string, *mistake) {
	if !path.IsAbs(s) {
		return "", &mistake{fmt.Sprintf("the program %.40q is not an absolute path", strings.Fields(s)[0]),
			`write its whole path and then each argument as a string of its own, such as ["/usr/bin/make", "install"]`}
	}
	return s, nil
}

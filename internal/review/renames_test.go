package review_test

import (
	"fmt"
	"slices"
	"strings"
	"testing"

	"pullgate/internal/gate"
	"pullgate/internal/pattern"
	"pullgate/test/sim/fake"
)

func numbered(name string, n int) string {
	var text strings.Builder
	for i := range n {
		fmt.Fprintf(&text, "%s_%d = on\n", name, i)
	}
	return text.String()
}

func TestAMovedFileShowsOnlyWhatChangedInIt(t *testing.T) {
	r := newRig(t, withPatch)
	site, script := numbered("site", 300), numbered("step", 10)
	q := r.change(fake.Tree{"old/site": fake.Text(site), "old/run": fake.Text(script), "old/pic": fake.Text("\x00"), "gone": fake.Text("gone\n")},
		fake.Tree{"new/site": fake.Text(site + "allow all\n"), "new/run": fake.Script(script), "new/pic": fake.Text("\x00"), "other": fake.Text("other\n")})
	r.says(q, "Changed files (5)", "• old/site → new/site (renamed +1 -0)", "• old/run → new/run (renamed, mode)", "• old/pic → new/pic (renamed)",
		"• gone (deleted +0 -1)", "• other (added +1 -0)")
	r.shows(q, "rename from old/site\nrename to new/site\n", "+allow all")
	r.omits(q, "site_1 ")
	r.says(r.tap(q), "5 files changed")
	if got := r.Runner.Ran[1].Changed; len(got) != 8 || !slices.Contains(got, "old/site") {
		t.Fatalf("apply was told of %q; want both sides of each rename", got)
	}
}

func TestEachFileIsPairedWithTheClosest(t *testing.T) {
	r := newRig(t, nil)
	same, shared := fake.Text("same\n"), numbered("shared", 20)
	r.says(r.change(
		fake.Tree{"a/x": same, "b/y": same, "m": fake.Text(shared + numbered("m", 9)), "n": fake.Text(shared + numbered("n", 9))},
		fake.Tree{"c/y": same, "d/x": same, "o": fake.Text(shared + numbered("n", 8)), "p": fake.Text(shared + numbered("m", 8))}),
		"b/y → c/y", "a/x → d/x", "n → o (renamed +0 -1)", "m → p")
}

func TestAFileThatEntersTheScopeHasNotMoved(t *testing.T) {
	r := newRig(t, func(r *gate.Rules) { r.Scope = pattern.Scope("a") })
	r.tap(r.ask(fake.Tree{"a/f": fake.Text("same\n"), "b/f": fake.Text("same\n")}))
	r.Edit(func(r *gate.Rules) { r.Scope = pattern.Scope("b") })
	r.says(r.run(), "• a/f (removed from the scope", "• b/f (added")
}

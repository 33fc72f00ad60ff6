package pattern_test

import (
	"encoding/json"
	"slices"
	"testing"

	"pgregory.net/rapid"

	"pullgate/internal/pattern"
)

func TestAStoredSetHasJustItsPaths(t *testing.T) {
	paths := rapid.SliceOfDistinct(rapid.SampledFrom([]string{"a", "a/b", "b", "*", "\xff", "\xfe", "é"}), rapid.ID)
	rapid.Check(t, func(t *rapid.T) {
		a, b, asked := paths.Draw(t, "a"), paths.Draw(t, "b"), paths.Draw(t, "asked")
		var stored pattern.Set
		data, _ := json.Marshal(pattern.SetOf(a).With(pattern.SetOf(b)))
		if err := json.Unmarshal(data, &stored); err != nil {
			t.Fatal(err)
		}
		want := slices.DeleteFunc(slices.Clone(asked), func(p string) bool { return !slices.Contains(a, p) && !slices.Contains(b, p) })
		if got := stored.Among(asked); !slices.Equal(got, want) || stored.Meets(pattern.SetOf(asked)) != (len(want) > 0) {
			t.Fatalf("got %q, want %q", got, want)
		}
	})
}

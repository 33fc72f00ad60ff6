package install

import "slices"

// Clone shares nothing with r.
func (r Recipe) Clone() Recipe {
	r.Apply, r.Health, r.Env, r.Hooks = slices.Clone(r.Apply), slices.Clone(r.Health), slices.Clone(r.Env), slices.Clone(r.Hooks)
	for i, h := range r.Hooks {
		r.Hooks[i].Validate, r.Hooks[i].OnChange = slices.Clone(h.Validate), slices.Clone(h.OnChange)
	}
	return r
}

package main

import "fmt"

const manyTags = 10_000

// tags is an idle poll of a host that has applied the highest of many releases.
func (b *bench) tags() {
	small := b.history(tiny)
	tagged := *small
	tagged.dir = b.dir + "/tagged.git"
	b.sh(b.dir, fmt.Sprintf(`git clone -q --bare %s tagged.git; cd tagged.git
seq %d | while read -r n; do printf 'tag v1.%%s.0\nfrom %s\ntagger ops <ops@example.com> 0 +0000\ndata 0\n' "$n"; done | git fast-import --quiet
git gc -q`, small.dir, manyTags, small.tip))
	host := b.host(&tagged, "enabled = false")
	b.sh(host, fmt.Sprintf(`sed -i 's/^\[repo\]$/&\ntags = "v*"/' etc/web.toml; pg run; pg approve %s; pg apply; pg run`, small.tip))
	got := b.turns(3*b.rounds, side{host, "pg run", fmt.Sprintf(`pg status --json | grep -q '"applied": *"v1.%d.0"'`, manyTags)},
		side{host, "git ls-remote --tags " + b.server.URL(tagged.dir) + " >refs", fmt.Sprint("test $(wc -l <refs) -ge ", manyTags)})
	b.compare("`run`, nothing new, among 10,000 tags", "`git ls-remote --tags`", got[0], got[1], 1, 32*mb)
}

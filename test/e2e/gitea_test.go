//go:build e2e

package e2e

import (
	"fmt"
	"testing"

	"pullgate/test/gitea"
	"pullgate/test/tools"
)

func TestE2EAFleetRollsOutOverGitea(t *testing.T) {
	t.Parallel()
	r, g, keys := newRepo(t), gitea.Start(t, nil), tools.Dir(t)
	web, board := g.Repo(t, "web"), g.Repo(t, "board")
	for _, name := range []string{"web", "board"} {
		g.AddKey(t, name, name, newKey(t, keys+"/"+name+".key"), name == "web")
	}
	r.sh(t, "git remote set-url origin "+g.PushURL("web"))
	rollOut(t, forge{
		repoKeys: fmt.Sprintf("url = %q\npaths = [\"conf\", \"bad\"]\ndeploy_key = \"%s/web.key\"\nknown_hosts = %q",
			web, keys, g.KnownHosts),
		boardKeys: fmt.Sprintf("board = %q\nboard_key = \"%s/board.key\"", board, keys),
		push:      func(script string) string { return r.push(t, script) },
		boardDir:  g.Dir("board"), owner: r,
	})
}

//go:build e2e

package examples

import (
	"encoding/base64"
	"encoding/json"
	"fmt"
	"net/http"
	"regexp"
	"slices"
	"strings"
	"testing"

	"golang.org/x/crypto/ssh"

	"pullgate/test/gitea"
	"pullgate/test/sshd"
	"pullgate/test/testhost/site"
)

func testCommitStatus(t *testing.T, s *site.Site) {
	const (
		post   = "systemctl start commit-status@web"
		header = "/etc/commit-status/web.header"
	)
	g, key, keyFile := gitea.Start(t, s.Host), sshd.NewKey("ed25519"), t.TempDir()+"/key"
	url := g.Repo(t, "web")
	g.AddKey(t, "web", "host", string(ssh.MarshalAuthorizedKey(sshd.Public(key))), true)
	must(t, sshd.WriteKey(keyFile, key))
	s.Copy(t, keyFile, "/etc/pullgate/web.key", 0o600)
	s.Copy(t, g.KnownHosts, "/etc/pullgate/web.known_hosts", 0o644)
	s.Write(t, "/etc/pullgate/web.toml", fmt.Sprintf(`on_failure = "rollback"
listener.enabled = false
commands.apply = ["/bin/sh", "-c", "test ! -e bad"]
repo = {url = %q, deploy_key = "/etc/pullgate/web.key", known_hosts = "/etc/pullgate/web.known_hosts"}`, url), 0o644)

	var token struct{ SHA1 string }
	must(t, json.Unmarshal(g.Call(t, http.MethodPost, "/users/ops/tokens", map[string]any{"name": "status", "scopes": []string{"write:repository"}}), &token))
	for _, name := range []string{"commit-status", "commit-status@.service", "commit-status@.timer"} {
		s.Copy(t, source+"/commit-status/"+name, "/root/commit-status/"+name, 0o644)
	}
	blocks := regexp.MustCompile("(?s)```sh\n(.*?)```").FindAllStringSubmatch(read(t, source+"/commit-status/README.md"), -1)
	s.Run(t, "cd commit-status; token="+token.SHA1+"\n"+blocks[0][1]+
		"sed -i 's|https://git.example.com|http://"+g.Web+"|' /etc/systemd/system/commit-status@.service\n"+blocks[1][1])
	s.Run(t, "systemctl stop commit-status@web.timer") // the test says when

	ask := func(file string) string {
		var made struct{ Commit struct{ SHA string } }
		content := map[string]any{"content": base64.StdEncoding.EncodeToString([]byte(file))}
		must(t, json.Unmarshal(g.Call(t, http.MethodPost, "/repos/ops/web/contents/"+file, content), &made))
		s.Run(t, "pullgate run web")
		return made.Commit.SHA
	}
	want := func(sha string, states ...string) {
		t.Helper()
		var posted []struct {
			ID     int
			Status string
		}
		must(t, json.Unmarshal(g.Call(t, http.MethodGet, "/repos/ops/web/statuses/"+sha+"", nil), &posted))
		got := make([]string, len(posted)) // Gitea numbers each commit's from 1
		for _, p := range posted {
			got[p.ID-1] = p.Status
		}
		if !slices.Equal(got, states) {
			t.Errorf("%s has the statuses %q, want %q", sha, got, states)
		}
	}

	good := ask("good")
	s.Run(t, post)
	want(good, "pending")
	s.Run(t, "pullgate approve web "+good+"; pullgate apply web; "+post+"; "+post)
	want(good, "pending", "pending", "success")

	// What could not be posted is not lost.
	bad := ask("bad")
	s.Run(t, "pullgate approve web "+bad+"; ! pullgate apply web")
	s.Run(t, "cp "+header+" header; echo 'Authorization: token wrong' >"+header)
	if _, status := s.Try(post); status == 0 {
		t.Error("a wrong token did not fail the unit")
	}
	want(bad)
	s.Run(t, "cp header "+header+"; systemctl reset-failed commit-status@web; "+post)
	want(bad, "pending", "pending", "failure")
	want(good, "pending", "pending", "success")

	// A commit that the forge has dropped holds no later one up.
	gone, later := ask("gone"), ask("later")
	s.Run(t, "sed -i s/"+gone+"/"+strings.Repeat("1", 40)+"/ /var/lib/pullgate/web/history.jsonl; "+post)
	want(later, "pending")
}

package config

import (
	"fmt"
	"slices"
	"strings"
	"testing"

	"pullgate/internal/gate/quorum"
)

const (
	groupListener = "owner_id = 1\nchat_id = -5\ninstances = ['web']\n"
	teamListener  = groupListener + "[approvers]\nops = 2\ndba = 3\n"
)

// withTeam reads an instance with more keys, beside a listener's config.
func withTeam(more, listener string, policy *Policy) (*Instance, error) {
	c, _ := ParseInstance("web", "web.toml", []byte("repo.url = '/srv/a'\ncommands.apply = ['/bin/true']\n"+more), policy)
	return c, c.TakeTeam(ParseListener("listener.toml", []byte(listener), policy))
}

func wantRefusalWith(t *testing.T, err error, part string) {
	t.Helper()
	if err == nil || !strings.Contains(err.Error(), part) {
		t.Errorf("got the error %v, want one with %q", err, part)
	}
}

func TestAnInstanceGetsItsTeamFromTheListener(t *testing.T) {
	c, err := withTeam("approval.quorum = 2\napproval.approvers = ['owner', 'dba']", teamListener, nil)
	must(t, err)
	want := []quorum.Person{{Name: "owner", ID: 1}, {Name: "dba", ID: 3}}
	if got := c.Rules.Quorum.Voters(); !slices.Equal(got, want) {
		t.Errorf("the voters are %v, want %v", got, want)
	}
}

func TestAQuorumThatCannotBeReachedIsRefused(t *testing.T) {
	for _, c := range []struct{ keys, listener, want string }{
		{"approval.quorum = 4", teamListener, "approval.quorum: is 4, but only 3 can approve: owner, dba, ops"},
		{"approval.quorum = 2", groupListener + "approvers.ops = 1", "only 1 can approve: ops"},
		{"approval.quorum = 2\napproval.approvers = ['ops']", teamListener, "only 1 can approve: ops"},
		{"watch.quorum = 4\nwatch.paths = ['a']", teamListener, "watch.quorum: is 4"},
		{"watch.quorum = 2", teamListener, "watch.paths: is missing"},
		{"approval.approvers = ['oncall']", teamListener, "names oncall, whom listener.toml does not list"},
		{"approval.quorum = 2\nlistener.enabled = false", teamListener, "listener.enabled is false"},
		{"approval.quorum = 2\nmode = 'auto'", teamListener, "auto mode asks nobody"},
		{"approval.quorum = 2", teamListener + "=", "cannot read them"},
		{"approval.quorum = 0", teamListener, "choose from 1 to 21"},
	} {
		_, err := withTeam(c.keys, c.listener, nil)
		wantRefusalWith(t, err, c.want)
	}
}

func TestAWrongApproverIsRefusedWithAnExample(t *testing.T) {
	var crowd string
	for i := range 21 {
		crowd += fmt.Sprintf("ops%d = %d\n", i, 10+i)
	}
	for lines, want := range map[string]string{
		"ops = '2'":        "ops = 123456789",
		"ops = -2":         "ops = 123456789",
		"'<b>' = 2":        "such as oncall",
		"ops = 2\ndba = 2": "dba and ops the same user ID",
		"owner = 2":        "always means owner_id",
		"topic_id = 42":    "move that line above [approvers]",
		crowd:              "the limit is 20",
	} {
		_, err := ParseListener("listener.toml", []byte(groupListener+"[approvers]\n"+lines), nil)
		wantRefusalWith(t, err, want)
	}
	_, err := ParseListener("listener.toml", []byte(groupListener+"approvers = [2, 3]"), nil)
	wantRefusalWith(t, err, "oncall = 123456789")
	_, err = ParseListener("listener.toml", []byte(strings.Replace(teamListener, "-5", "1", 1)), nil)
	wantRefusalWith(t, err, "chat_id: is a private chat")
}

func TestOnlyATeamIsInTheDigest(t *testing.T) {
	digestWith := func(listener string) string {
		c, err := withTeam("", listener, nil)
		must(t, err)
		return c.Rules.Digest.String()
	}
	if got, want := digestWith(groupListener), digestWith("no TOML"); got != want {
		t.Errorf("an owner alone gives the digest %s, want %s as without a listener's config", got, want)
	}
	for _, other := range []string{groupListener, groupListener + "approvers.ops = 2", strings.Replace(teamListener, "3", "4", 1)} {
		if digestWith(other) == digestWith(teamListener) {
			t.Errorf("the digest stays the same with:\n%s", other)
		}
	}
}

func TestAPolicyThatNamesTheOwnerAdmitsOnlyTheApproversThatItNames(t *testing.T) {
	const earlier = "version = 1\n[listener.bounds]\nowner_id = 1\n"
	read := func(policy, listener string) error {
		p, err := ParsePolicy("managed.toml", []byte(policy))
		must(t, err)
		_, err = ParseListener("listener.toml", []byte(listener), p)
		return err
	}
	must(t, read(earlier, groupListener))
	wantRefusalWith(t, read(earlier, teamListener), "listener.bounds.owner_id")
	must(t, read(earlier+"approvers = {ops = 2, dba = 3, oncall = 4}", teamListener))
	wantRefusalWith(t, read(earlier+"approvers = {ops = 2, dba = 33}", teamListener), "listener.bounds.approvers")
}

package remote

import (
	"slices"
	"testing"

	"github.com/go-git/go-git/v5/plumbing"

	"pullgate/internal/repo"
	"pullgate/test/githttp"
	"pullgate/test/sshd"
)

// overEveryProtocol runs a test against real git, reached in every way.
func overEveryProtocol(t *testing.T, test func(t *testing.T, dir string, r Remote)) {
	for name, reach := range map[string]func(*testing.T, string) Remote{
		"ssh v2":   func(t *testing.T, dir string) Remote { return sshRemote(sshd.New(t, sshd.Options{}), dir) },
		"ssh v0":   func(t *testing.T, dir string) Remote { return sshRemote(sshd.New(t, sshd.Options{V0: true}), dir) },
		"https v2": func(t *testing.T, dir string) Remote { return httpsRemote(t, githttp.Backend(t, dir)) },
		"https v0": func(t *testing.T, dir string) Remote { return httpsRemote(t, githttp.V0(githttp.Backend(t, dir))) },
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			dir := t.TempDir()
			test(t, dir, reach(t, dir))
		})
	}
}

func TestRefsAreListedByPrefixAndEachOnce(t *testing.T) {
	overEveryProtocol(t, func(t *testing.T, dir string, r Remote) {
		tip := push(t, dir, "a")
		git(t, dir, "tag", "v1")
		git(t, dir, "tag", "-m", "notes", "v2")
		git(t, dir, "tag", "-m", "notes", "other")
		want := []Ref{{Name: "HEAD", ID: tip, Target: "refs/heads/main"}, {Name: "refs/tags/v1", ID: tip},
			{Name: "refs/tags/v2", ID: revision(t, dir, "v2")}}
		check(t, talk(t.Context(), r, func(c *Conn) error {
			for range 2 {
				var got []Ref
				err := c.List([]string{"HEAD", "refs/tags/v"}, func(ref Ref) error { got = append(got, ref); return nil })
				if err != nil || !slices.Equal(got, want) {
					t.Errorf("List = %v, %v; want %v", got, err, want)
				}
			}
			return nil
		}))
	})
}

func TestBlobsAreLeftOutAndFetchedByIDWhereOffered(t *testing.T) {
	overEveryProtocol(t, func(t *testing.T, dir string, r Remote) {
		first, tip := push(t, dir, "a"), push(t, dir, "b")
		wantObjects := func(c *Conn, request Request, want ...string) {
			t.Helper()
			objects, err := unpack(c, request)
			check(t, err)
			for _, name := range want {
				check(t, objects.HasEncodedObject(plumbing.Hash(revision(t, dir, name))))
			}
			if len(objects.Objects) != len(want) {
				t.Errorf("%d objects came; want %q", len(objects.Objects), want)
			}
		}
		news := Request{Wants: []repo.SHA{tip}, Haves: []repo.SHA{{1}, first}, NoBlobs: true}
		check(t, talk(t.Context(), r, func(c *Conn) error {
			if c.Offers().Filter {
				t.Error("git offers a filter by default")
			}
			wantObjects(c, news, "HEAD", "HEAD^{tree}", "HEAD:b")
			return nil
		}))
		git(t, dir, "config", "uploadpack.allowFilter", "true")
		git(t, dir, "config", "uploadpack.allowAnySHA1InWant", "true")
		check(t, talk(t.Context(), r, func(c *Conn) error {
			if got := c.Offers(); got != (Offer{Filter: true, ByID: true}) {
				t.Errorf("Offers = %+v", got)
			}
			wantObjects(c, news, "HEAD", "HEAD^{tree}")
			wantObjects(c, Request{Wants: []repo.SHA{revision(t, dir, "HEAD:a"), revision(t, dir, "HEAD:b")}}, "HEAD:a", "HEAD:b")
			_, err := Tip(c, "main")
			return err
		}))
	})
}

//go:build e2e

package e2e

import (
	"os"
	"slices"
	"strings"
	"syscall"
	"testing"
)

// newStack is a site that syncs hosts/web1 of a repo, with its first commit applied.
func newStack(t *testing.T) (origin, *site) {
	r, s := newRepo(t), newSite(t)
	s.configure(`on_failure = "rollback"
[repo]
url = "` + r.bare + `"
[sync]
to = "$DIR/stack"
from = "hosts/web1"
[commands]
health = ["/usr/bin/test", "!", "-e", "$DIR/stack/bad"]`)
	s.listen()
	s.approve(r.push(t, "mkdir -p hosts/web1; cd hosts/web1; mkdir conf data; echo 1 >conf/app; echo 1 >same; echo 1 >gone; touch data/.gitkeep ../other"))
	s.do("apply")
	return r, s
}

// wantStack compares files by name and content; "" is no file.
func (s *site) wantStack(want map[string]string) {
	s.Helper()
	for name, text := range want {
		if got := read(s.dir + "/stack/" + name); got != text {
			s.Errorf("%s holds %q, want %q", name, got, text)
		}
	}
}

func (s *site) stat(name string) (st syscall.Stat_t) {
	s.must(syscall.Lstat(s.dir+"/stack/"+name, &st))
	return st
}

func TestE2EEditsOnTheHostAreShownKeptAndRestored(t *testing.T) {
	t.Parallel()
	r, s := newStack(t)
	conf, same := s.stat("conf"), s.stat("same")
	write(t, s.dir+"/stack/.env", "secret", 0o600)
	write(t, s.dir+"/stack/conf/app", "by hand", 0o644)
	s.must(os.Chown(s.dir+"/stack/conf/app", 4242, 4242), os.Chmod(s.dir+"/stack/conf/app", 0o600))
	if drift := s.status().Drift; !slices.Equal(drift, []string{"conf/app"}) {
		t.Errorf("status lists %q as drift, want conf/app", drift)
	}
	wantEditBack := func() {
		t.Helper()
		s.wantStack(map[string]string{"conf/app": "by hand", "gone": "1\n", "bad": "", ".env": "secret"})
		if st := s.stat("conf/app"); st.Uid != 4242 || st.Mode&0o777 != 0o600 {
			t.Errorf("the edit came back with owner %d and mode %o, want 4242 and 600", st.Uid, st.Mode)
		}
	}

	s.wantText(s.approve(r.push(t, "cd hosts/web1; echo 2 >conf/app; rm gone; echo x >bad")), "edited on the host")
	s.exits(1, "apply")
	s.wantTold("failed, and was rolled back")
	wantEditBack()

	// An edit that the question did not show spends the tap.
	good := r.push(t, "rm hosts/web1/bad")
	s.approve(good)
	write(t, s.dir+"/stack/gone", "after the tap", 0o644)
	s.do("apply")
	s.wantTold("did not show", "gone")
	s.wantStack(map[string]string{"conf/app": "by hand", "gone": "after the tap"})
	write(t, s.dir+"/stack/gone", "1\n", 0o644)

	first := s.status().Applied
	s.approve(good)
	s.do("apply")
	s.wantTold(": applied\n"+good, "/edited/")
	s.wantStack(map[string]string{"conf/app": "2\n", "gone": "", ".env": "secret"})

	s.do("rollback")
	s.tap(s.question(first))
	s.do("apply")
	s.wantStack(map[string]string{"conf/app": "1\n", "gone": "1\n", ".env": "secret"})
	if st := s.stat("conf/app"); st.Uid != 4242 || st.Mode&0o777 != 0o600 {
		t.Errorf("two applies left the file with owner %d and mode %o, want 4242 and 600", st.Uid, st.Mode)
	}
	if got := s.stat("conf").Ino; got != conf.Ino {
		t.Errorf("the directory conf has the inode %d, want %d as before", got, conf.Ino)
	}
	if got := s.stat("same").Ctim; got != same.Ctim {
		t.Errorf("a file that no commit changed has the time %v, want %v as before", got, same.Ctim)
	}
}

func TestE2EAContainersDirectoryMattersOnlyIfTheCommitWritesInIt(t *testing.T) {
	t.Parallel()
	r, s := newStack(t)
	write(t, s.dir+"/outside/app", "root's own", 0o644)
	s.must(os.Chown(s.dir+"/stack/data", 4242, 4242), os.Chmod(s.dir+"/stack/data", 0o700), os.Symlink(s.dir+"/outside", s.dir+"/stack/data/sub"),
		os.RemoveAll(s.dir+"/stack/conf"), os.Symlink(s.dir+"/outside", s.dir+"/stack/conf"))

	harmless := r.push(t, "echo 2 >hosts/web1/conf/app")
	s.exits(1, "run")
	s.wantTold("/stack/conf is the host's own symlink to a directory")
	s.must(os.Remove(s.dir + "/stack/conf"))
	s.wantText(s.approve(harmless), "edited on the host")
	s.do("apply")
	s.wantStack(map[string]string{"conf/app": "2\n", "../outside/app": "root's own"})

	r.push(t, "cd hosts/web1; echo 3 >conf/app; mkdir data/sub; echo 3 >data/sub/app")
	s.exits(1, "run")
	s.wantTold("/stack/data is owned by another user")
	s.wantStack(map[string]string{"conf/app": "2\n", "../outside/app": "root's own"})
	s.wantStatus(standing{applied: harmless})
}

func TestE2EAFirstApplyThatFailsLeavesTheHostsFiles(t *testing.T) {
	t.Parallel()
	r, s := newRepo(t), newSite(t)
	s.configure(`on_failure = "rollback"
repo.url = "` + r.bare + `"
sync.to = "$DIR/stack"
commands.health = ["/usr/bin/test", "!", "-e", "$DIR/stack/bad"]`)
	write(t, s.dir+"/stack/conf", "own", 0o600)
	write(t, s.dir+"/stack/same", "1\n", 0o644)
	s.listen()
	failed := r.push(t, "echo 1 >conf; echo 1 >same; touch bad")
	s.approve(failed)
	s.exits(1, "apply")
	s.wantTold("the first apply failed, and its files were rolled back", "Put back the host's own conf")
	s.wantStack(map[string]string{"conf": "own", "same": "1\n"})
	s.wantStatus(standing{})

	s.approve(r.push(t, "rm conf same bad; echo 2 >other"))
	s.do("apply")
	s.wantStack(map[string]string{"conf": "own", "same": "1\n", "other": "2\n"})
}

func TestE2EARenameATakeoverAndTheirRollback(t *testing.T) {
	t.Parallel()
	r, s := newStack(t)
	first := s.status().Applied
	s.must(os.Chmod(s.dir+"/stack/conf/app", 0o600))
	write(t, s.dir+"/stack/sshd_config", "the package's", 0o640)
	s.approve(r.push(t, "cd hosts/web1; mv conf/app conf/new; echo ours >sshd_config"))
	s.do("apply")
	if mode := s.stat("conf/new").Mode & 0o777; mode != 0o600 {
		t.Errorf("the renamed file has the mode %o", mode)
	}
	r.push(t, "rm hosts/web1/sshd_config")
	s.wantText(s.approve(r.push(t, "echo 2 >hosts/web1/same")), "/originals/")
	s.do("apply")
	s.wantStack(map[string]string{"sshd_config": ""})

	s.do("rollback", first)
	s.tap(s.question(first))
	s.do("apply")
	s.wantStack(map[string]string{"conf/app": "1\n", "conf/new": "", "sshd_config": "the package's"})
	if app, own := s.stat("conf/app").Mode&0o777, s.stat("sshd_config").Mode&0o777; app != 0o600 || own != 0o640 {
		t.Errorf("the files came back with the modes %o and %o", app, own)
	}
}

func TestE2EALinkOfOneInstanceIsNoWayForAnother(t *testing.T) {
	t.Parallel()
	r, s := newStack(t)
	write(t, s.dir+"/etc/db.toml", "repo.url = \""+r.bare+"\"\nlistener.enabled = false\nsync.to = \""+s.dir+"/stack/db/conf\"\n", 0o644)
	r.push(t, "ln -s /etc hosts/web1/db")
	s.exits(1, "run")
	s.wantTold("/stack/db would be a symlink on the way to")
}

func TestE2ETheOutputOfACheckStaysOnTheHostIfFilesAreHidden(t *testing.T) {
	t.Parallel()
	r, s := newRepo(t), newSite(t)
	config := `repo.url = "` + r.bare + `"
sync.to = "$DIR/stack"
diff.hide = ["secret"]
commands.check = ["/bin/sh", "-c", "cat secret; exit 3"]
commands.check_user = "nobody"
`
	s.configure(config)
	s.listen()
	r.push(t, "echo hunter2 >secret")
	s.do("run")
	s.wantTold("the check failed", "exit status 3", "pullgate plan web")
	if output, _ := s.try("plan"); s.said("hunter2") || !strings.Contains(output, "hunter2") {
		t.Errorf("want the output at the terminal alone; it has %q, and the chat:\n%s", output, s.bot.Transcript())
	}
	s.configure(config + "commands.report_output = true")
	s.do("run")
	s.wantTold("the check failed", "hunter2")
}

package doctor_test

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"pullgate/internal/admin/doctor"
	"pullgate/internal/config"
	"pullgate/internal/safefs"
	"pullgate/test/tools"
)

// As the probe, the test binary only says whom it runs as, and with what.
func TestMain(m *testing.M) {
	if len(os.Args) > 1 && os.Args[1] == "doctor" {
		fmt.Printf(`{"problems": [{"check": "telegram", "place": "probe", "problem": "ran as uid %d with [%s%s]"}]}`,
			os.Geteuid(), os.Getenv("NO_PROXY"), os.Getenv("ROOTS_SECRET"))
		return
	}
	m.Run()
}

func TestTheListenersFilesAreJudgedAsItsUser(t *testing.T) {
	daemon, err := safefs.LookupUser("daemon")
	if err != nil || os.Geteuid() != 0 {
		t.Skip("needs root, and the user daemon")
	}
	dir := tools.Dir(t)
	dirs, policy := config.Dirs{Config: dir, State: dir + "/state", Spool: dir + "/spool"}, dir+"/managed/managed.toml"
	write := func(path, text string, perm os.FileMode, owner safefs.Owner) {
		if err := os.MkdirAll(filepath.Dir(path), 0o755); err != nil {
			t.Fatal(err)
		}
		if err := safefs.WriteFile(path, []byte(text), perm, owner); err != nil {
			t.Fatal(err)
		}
	}
	examine := func(user string) string {
		write(dirs.ConfigOf("web"), fmt.Sprintf("repo.url = %q\nsync.to = %q\nlistener.user = %q", dir+"/repo", dir+"/live", user), 0o644, safefs.Self())
		report, err := doctor.Examine(t.Context(), dirs, "")
		return fmt.Sprintf("%+v %v", report, err)
	}
	write(dir+"/token", "no token", 0o600, daemon)
	write(dirs.Listener(), fmt.Sprintf("token_file = %q\nowner_id = 1\nchat_id = 1\ninstances = ['web']\nspool_dir = %q\napi_url = 'http://127.0.0.1:1'",
		dir+"/token", dirs.Spool), 0o644, safefs.Self())

	write(policy, "version = 1", 0o600, safefs.Self())
	if got := examine("daemon"); !strings.Contains(got, "chmod go+rX "+policy) {
		t.Errorf("a policy that only root can read: %s", got)
	}
	write(policy, "version = 1", 0o640, safefs.Owner{GID: daemon.GID})
	if got := examine("daemon"); strings.Contains(got, "chmod") || strings.Contains(got, "chown") || !strings.Contains(got, fmt.Sprint("ran as uid ", daemon.UID)) {
		t.Errorf("files that the listener can read: %s", got)
	}
	t.Setenv("NO_PROXY", "localhost")
	t.Setenv("ROOTS_SECRET", "secret")
	if got := examine("daemon"); !strings.Contains(got, "with [localhost]") {
		t.Errorf("the probe should get the proxy's settings, and nothing else of root's: %s", got)
	}
	if got := examine("root"); !strings.Contains(got, "is root, so whoever") {
		t.Errorf("a listener that is root: %s", got)
	}
}

package main

import (
	"fmt"
	"io/fs"
	"os"
	"os/user"
	"path/filepath"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/rogpeppe/go-internal/testscript"

	"pullgate/internal/export/sandbox"
	"pullgate/internal/gitstore"
	"pullgate/internal/message"
	"pullgate/internal/repo"
	"pullgate/internal/spool"
)

func TestMain(m *testing.M) {
	if status, handled := sandbox.Main(os.Args[1:]); handled {
		syscall.Exit(status)
	}
	syscall.Umask(0o022)
	testscript.Main(m, map[string]func(){
		"pullgate": main,
		// pg is pullgate in the script's own directories.
		"pg": func() {
			work := os.Getenv("WORK")
			os.Exit(run(append(os.Args[1:], "--config-dir="+work+"/etc", "--state-dir="+work+"/state", "--spool-dir="+work+"/spool")))
		},
	})
}

// The scripts use the program as a person at a terminal does.
func TestScripts(t *testing.T) {
	me, err := user.Current()
	if err != nil {
		t.Fatal(err)
	}
	checker := me.Username
	if os.Geteuid() == 0 {
		checker = "nobody"
	}
	testscript.Run(t, testscript.Params{
		Dir: "testdata/script",
		Setup: func(env *testscript.Env) error {
			env.Vars = append(env.Vars, "ME="+me.Username, "CHECKER="+checker, "GORACE=atexit_sleep_ms=0")
			return os.Chmod(filepath.Dir(env.WorkDir), 0o755) // for check_user
		},
		Cmds: map[string]func(*testscript.TestScript, bool, []string){"push": push, "config": writeConfig, "tap": tap},
	})
}

// "push VAR DIR [PARENT]" commits DIR's files to repo.git, on top of the last
// push or of PARENT, and keeps the SHA in VAR.
func push(ts *testscript.TestScript, _ bool, args []string) {
	parent, _ := repo.ParseSHA(append(args, ts.Getenv("TIP"))[2])
	files, dir := map[string]gitstore.SampleFile{}, os.DirFS(ts.MkAbs(args[1]))
	ts.Check(fs.WalkDir(dir, ".", func(path string, e fs.DirEntry, err error) error {
		if err == nil && !e.IsDir() {
			files[path] = gitstore.SampleFile{Data: []byte(ts.ReadFile(args[1] + "/" + path))}
		}
		return err
	}))
	sha, err := gitstore.WriteCommit(ts.MkAbs("repo.git"), "main", gitstore.Sample{
		Parent: parent, Author: "Test Author", Message: "Push " + args[0], Time: time.Unix(1_700_000_000, 0), Files: files})
	ts.Check(err)
	ts.Setenv(args[0], sha.String())
	ts.Setenv(args[0]+"_12", sha.Short())
	ts.Setenv("TIP", sha.String())
}

// "config NAME FILE..." joins the files to an instance's config, with the
// script's variables filled in.
func writeConfig(ts *testscript.TestScript, _ bool, args []string) {
	var text string
	for _, file := range args[1:] {
		text += ts.ReadFile(file)
	}
	text = strings.NewReplacer("$WORK", ts.Getenv("WORK"), "$ME", ts.Getenv("ME"), "$CHECKER", ts.Getenv("CHECKER")).Replace(text)
	ts.Check(os.MkdirAll(ts.MkAbs("etc"), 0o755))
	ts.Check(os.WriteFile(ts.MkAbs("etc/"+args[0]+".toml"), []byte(text), 0o600))
}

// "tap NAME ACTION" plays the listener: it empties the outbox to stdout, answers
// the last question there, and keeps its code in CODE.
func tap(ts *testscript.TestScript, _ bool, args []string) {
	dir := ts.MkAbs("spool/" + args[0])
	files, err := filepath.Glob(dir + "/outbox/*.json")
	ts.Check(err)
	for _, file := range files {
		m, err := spool.ParseMessage([]byte(ts.ReadFile(file)))
		ts.Check(err)
		ts.Check(os.Remove(file))
		if fmt.Fprintln(ts.Stdout(), message.Plain(m.Text)); m.Kind == spool.Ask {
			ts.Setenv("CODE", m.Code.Reveal())
		}
	}
	if len(args) > 1 {
		approval := fmt.Sprintf(`{"code":%q,"action":%q}`, ts.Getenv("CODE"), args[1])
		ts.Check(os.WriteFile(dir+"/inbox/"+spool.Seq(0).Next(time.Now()).File(), []byte(approval), 0o600))
	}
}

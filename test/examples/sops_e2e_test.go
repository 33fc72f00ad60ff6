//go:build e2e

package examples

import (
	"strings"
	"testing"

	"pullgate/test/testhost/site"
	"pullgate/test/tools"
)

const appUnit = `[Service]
Type=oneshot
RemainAfterExit=yes
User=app
RuntimeDirectory=app
ExecStart=cp /etc/app/app.conf /etc/app/secrets.env /run/app/
`

// sopsFiles sets the host up with the README's commands, and gives the first commit.
func sopsFiles(t *testing.T, s *site.Site) site.Files {
	s.Copy(t, tools.Need(t, "sops"), "/usr/local/bin/sops", 0o755)
	s.Write(t, "/etc/systemd/system/app.service", appUnit, 0o644)
	s.Run(t, "useradd --system --user-group app; mkdir -p /etc/pullgate; "+fromReadme(t, "age-keygen -o"))
	return site.Files{"app.conf": "port=80\n", "secrets.enc.env": encrypted(t, s, "PASSWORD=first")}
}

func encrypted(t *testing.T, s *site.Site, secret string) string {
	t.Helper()
	return s.Run(t, `cd "$(mktemp -d)"; echo `+secret+" >secrets.env; recipient=$(age-keygen -y /etc/pullgate/age.key); "+
		fromReadme(t, "sops --encrypt")+"; cat secrets.enc.env") + "\n"
}

// fromReadme is the README's line that starts so.
func fromReadme(t *testing.T, start string) string {
	t.Helper()
	_, rest, ok := strings.Cut(read(t, source+"/README.md"), "\n"+start)
	if !ok {
		t.Fatalf("the README has no line that starts with %q", start)
	}
	line, _, _ := strings.Cut(rest, "\n")
	line, _, _ = strings.Cut(line, " #")
	return start + line
}

func testSops(t *testing.T, e example) {
	const seen = "cat /run/app/secrets.env"
	e.Apply(t, e.Tip)
	e.prints(t, seen, "PASSWORD=first")
	e.prints(t, "cd /etc/app; stat -c '%n %a %U:%G' . *", ". 750 root:app\napp.conf 640 root:app\nsecrets.enc.env 640 root:app\nsecrets.env 400 app:root")
	e.prints(t, "pullgate diff sops", "The synced files are as in the applied commit.")

	second := encrypted(t, e.s, "PASSWORD=second")
	e.Apply(t, e.Push(t, site.Files{"secrets.enc.env": second}))
	e.prints(t, seen, "PASSWORD=second")

	e.rollsBack(t, site.Files{"secrets.enc.env": strings.Replace(second, "PASSWORD=", "RENAMED=", 1)})
	e.prints(t, seen+"; ls /etc/app | wc -l", "PASSWORD=second\n3")
	if drift := e.Status(t).Drift; len(drift) > 0 {
		t.Errorf("status lists %q as drift", drift)
	}
	if told := e.s.Bot.Transcript() + e.s.Run(t, "journalctl -u pullgate-apply@sops"); strings.Contains(told, "=second") {
		t.Error("the secret is in the chat or the journal")
	}
}

package demo

import (
	"bytes"
	"crypto/ed25519"
	"encoding/pem"
	"errors"
	"fmt"
	"os"
	"strings"
	"time"

	"golang.org/x/crypto/ssh"

	"pullgate/internal/gate/drive"
	"pullgate/internal/gate/turn"
	"pullgate/internal/gitstore"
	"pullgate/internal/instance"
	"pullgate/internal/repo"
)

// member is one host of the sample fleet.
type member struct {
	host  string
	world turn.World
}

// fleetTour rolls a good commit out to five hosts, and then a bad one.
func (d *demo) fleetTour() error {
	members, err := d.openFleet("web1", "web2", "web3", "db1", "db2")
	if err != nil {
		return err
	}
	d.Say("These are a real lead and five real members, in the scratch folder %s.\nLines that start with | would reach you on Telegram.", d.dir)

	d.step("1. Someone pushes a commit. The lead asks you once, for all five hosts.")
	good, err := d.push(repo.SHA{}, "Serve the site on port 8080", "8080")
	if err != nil {
		return err
	}
	if approved, err := d.rollOut(members); err != nil || !approved {
		return err
	}

	d.step("2. The next commit is bad. The canary fails its health check, and no other host gets it.")
	if _, err := d.push(good, "Move the site to port 80800", "80800"); err != nil {
		return err
	}
	_, err = d.rollOut(members)
	return err
}

// rollOut asks, and then plays every host's timer until the rollout has ended.
func (d *demo) rollOut(members []member) (approved bool, err error) {
	if err := d.pollAll(members); err != nil {
		return false, err
	}
	approved, err = d.ask()
	if err != nil || !approved {
		d.Say("\nNothing was rolled out.")
		return false, err
	}
	if err := drive.Apply(d.world); err != nil {
		return true, err
	}
	for range len(members) + 1 { // no wave is empty
		if err := errors.Join(drive.Run(d.world), d.pollAll(members)); err != nil {
			return true, err
		}
	}
	d.Say("")
	for _, m := range members {
		conf, err := os.ReadFile(d.path(m.host + "-live/site.conf"))
		if err != nil {
			return true, err
		}
		d.Say("On %s, site.conf says: %s", m.host, bytes.TrimSpace(conf))
	}
	return true, nil
}

func (d *demo) pollAll(members []member) error {
	for _, m := range members {
		if err := errors.Join(drive.Run(m.world), applyOrRollBack(m.world), drive.Run(m.world)); err != nil {
			return fmt.Errorf("%s: %w", m.host, err)
		}
	}
	return nil
}

// openFleet makes the board, the keys and the instances.
func (d *demo) openFleet(hosts ...string) (members []member, err error) {
	_, err = gitstore.WriteCommit(d.path("board.git"), "main", gitstore.Sample{Message: "Start the board", Time: time.Now()})
	if err != nil {
		return nil, err
	}
	section := func(name string) string {
		return fmt.Sprintf("[fleet]\nname = \"demo\"\nboard = %q\nsigning_key = %q\n", d.path("board.git"), d.path(name+".sign-key"))
	}
	if err := errors.Join(d.listKeys("lead", "demo"), d.listKeys("members", hosts...)); err != nil {
		return nil, err
	}
	for _, host := range hosts {
		top := fmt.Sprintf("host = %q\non_failure = \"rollback\"\nsync.to = %q\n", host, d.path(host+"-live"))
		world, err := d.instance(instance.Name(host), top, d.path("sample.git"), "main", demoCommands+section(host)+fmt.Sprintf("lead = %q\n", d.path("lead")))
		if err != nil {
			return nil, err
		}
		members = append(members, member{host, world})
	}
	lead, err := d.instance("demo", "host = \"lead\"\n", d.path("sample.git"), "main",
		section("demo")+fmt.Sprintf("members = %q\nwaves = [[\"web1\"], [\"web*\"], [\"*\"]]\nsoak = \"0s\"\n", d.path("members")))
	d.chatOn(lead)
	return members, err
}

// listKeys makes a signing key for each name, and lists them in a file.
func (d *demo) listKeys(file string, names ...string) error {
	var list strings.Builder
	for _, name := range names {
		_, key, _ := ed25519.GenerateKey(nil) // with such a key, none of these three fails
		signer, _ := ssh.NewSignerFromKey(key)
		block, _ := ssh.MarshalPrivateKey(key, "")
		if err := os.WriteFile(d.path(name+".sign-key"), pem.EncodeToMemory(block), 0o600); err != nil {
			return err
		}
		fmt.Fprintf(&list, "%s %s", name, ssh.MarshalAuthorizedKey(signer.PublicKey()))
	}
	return os.WriteFile(d.path(file), []byte(list.String()), 0o600)
}

//go:build e2e

package examples

import (
	"strings"
	"testing"

	"pullgate/test/testhost/site"
)

const playbook = `- hosts: all
  gather_facts: false
  vars: {ansible_python_interpreter: /usr/bin/python3}
  handlers:
    - name: restart
      raw: cp /etc/motd /run/motd-in-use
  tasks:
    - copy: {src: motd, dest: /etc/motd, mode: "644"}
      notify: restart
`

func testAnsible(t *testing.T, e example) {
	const motd = "cat /etc/motd /run/motd-in-use"
	good := e.Tip
	held := func(t *testing.T, files site.Files) {
		t.Helper()
		sha := e.approve(t, files)
		contains(t, e.s.Said(t, sha, "the apply failed").Text, "was not rolled back")
		if s := e.Status(t); s.Held == nil || s.Held.String() != sha || s.Applied.String() != good {
			t.Errorf("held %v and applied %v, want %s and %s", s.Held, s.Applied, sha, good)
		}
	}

	t.Run("a playbook is applied", func(t *testing.T) {
		e.Apply(t, good)
		e.prints(t, motd, "oneone")
	})
	t.Run("a failing playbook is held, and its handlers have run", func(t *testing.T) {
		held(t, site.Files{"files/motd": "two", "site.yml": playbook + "    - fail: {msg: out of luck}\n"})
		e.prints(t, motd, "twotwo")
		e.s.Until(t, "journalctl -u pullgate-apply@ansible | grep -q 'out of luck'")
	})
	t.Run("a play for no host fails", func(t *testing.T) {
		held(t, site.Files{"site.yml": strings.Replace(playbook, "all", "webservers", 1)})
	})
	t.Run("a fix is applied", func(t *testing.T) {
		e.Apply(t, e.Push(t, site.Files{"files/motd": "three", "site.yml": playbook}))
		e.prints(t, motd, "threethree")
		if s := e.Status(t); s.Held != nil {
			t.Errorf("%s is still held", s.Held)
		}
	})
}

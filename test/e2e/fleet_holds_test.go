//go:build e2e

package e2e

import (
	"fmt"
	"os/exec"
	"strings"
	"testing"
)

// What the fleet's simulator cannot show, as it has no config files and no state directories.

// misspell has a site's config refused.
func (s *site) misspell() {
	config := s.dir + "/etc/web.toml"
	write(s.T, config, "mdoe = \"ask\"\n"+read(config), 0o644)
}

func TestE2EALeadWhoseConfigIsRefusedPublishesAStop(t *testing.T) {
	t.Parallel()
	f := newRollingFarm(t, binary)
	f.misspell()
	f.bot.WaitAnswer(t, f.bot.Tap(f.newest(), "Stop"))
	f.try("apply")
	f.exits(2, "run")
	f.web2.do("run")
	f.web2.do("apply")
	f.wantConf("two", "one", "one")
	f.wantTold("has stopped", "The order is taken back")
}

func TestE2EAMemberWhoseConfigIsRefusedReportsThat(t *testing.T) {
	t.Parallel()
	f := newRollingFarm(t, binary)
	f.web2.misspell()
	f.web2.exits(2, "run")
	f.do("run")
	f.wantTold("web2", "config is refused", "mdoe")
	f.wantConf("two", "one", "one")
}

func TestE2EAMemberHasNoDailyLimitByDefault(t *testing.T) {
	t.Parallel()
	f := newRollingFarm(t, binary)
	config := f.dir + "/etc/web.toml"
	f.turns(2, f.members...)
	write(t, config, "mode = \"auto\"\nlimits.questions_per_day = 100\n"+read(config), 0o644)
	for i := range 10 {
		f.repo.push(t, fmt.Sprintf("printf %d >conf", i))
		f.do("run")
		f.do("apply")
		f.turns(2, f.members...)
		f.do("run")
	}
	f.wantConf("9", "9", "9")
}

// copyOf is another machine with a copy of a site's config, keys and state.
func copyOf(s *site) *site {
	twin := siteInMemory(s.T)
	out, err := exec.Command("cp", "-a", s.dir+"/etc", s.dir+"/var", twin.dir).CombinedOutput()
	if err != nil {
		s.Fatalf("%v: %s", err, out)
	}
	config := twin.dir + "/etc/web.toml"
	write(s.T, config, strings.ReplaceAll(read(config), s.dir, twin.dir), 0o644)
	return twin
}

func (s *site) wantDoctorFinds(words string) {
	s.Helper()
	out, _ := s.try("doctor")
	s.wantText(out, words)
}

func TestE2EDoctorSeesTwoHostsWithOneName(t *testing.T) {
	t.Parallel()
	f := newRollingFarm(t, binary)
	twin := copyOf(f.web2)
	for range 2 {
		f.web2.try("run")
		twin.try("run")
		f.do("run")
	}
	f.wantDoctorFinds("Two hosts have this name and key")
}

func TestE2EDoctorSeesASecondLeadAndResumeTakesTheFleetBack(t *testing.T) {
	t.Parallel()
	f := newRollingFarm(t, binary)
	second := siteInMemory(t)
	keys := f.dir + "/etc/lead"
	write(t, keys, read(keys)+"spare "+newKey(t, second.dir+"/etc/sign-key"), 0o644)
	config, _, _ := strings.Cut(read(f.dir+"/etc/web.toml"), "[listener]")
	second.configure(strings.Replace(config, f.dir+"/etc/sign-key", "$DIR/etc/sign-key", 1))
	second.do("run")
	f.web2.do("run")
	f.try("run")
	f.wantDoctorFinds("a second lead")
	f.do("resume")
	f.turns(3, f.members...)
	f.wantConf("two", "two", "two")
}

package config

import (
	"slices"
	"testing"
	"time"
)

// Each model looks at one instant: 2027-01-02, a Saturday, at noon.
func scheduleModels(c *Instance) map[string]model {
	h, noon := &c.Rules.Hours, time.Date(2027, 1, 2, 12, 0, 0, 0, time.UTC)
	closed := func() bool { return h.Next(noon, time.Time{}).From.After(noon) }
	return map[string]model{
		"schedule.allow": {[]string{"[]", "['Mon 09:00-10:00']", "['Fri-Sat']"}, map[string]func() bool{"['Mon-Fri']": closed}},
		"schedule.deny":  {[]string{"[]", "['2027-05-01']"}, map[string]func() bool{"['2027-01-01..2027-01-03']": closed}},
		"schedule.timezone": {[]string{"''", "'Asia/Tokyo'", "'UTC'"},
			map[string]func() bool{"'Asia/Tokyo'": func() bool { return h.In(noon, noon).Hour() == 21 }}},
		"schedule.allow_override": tightOff(&h.Override),
	}
}

func TestWrongHoursAreRefusedWithAnExample(t *testing.T) {
	for _, c := range [][3]string{
		{"allow = ['9-17']", "allow", `"Mon-Fri 09:00-17:00"`},
		{"allow = ['Mo-Fr 09:00-17:00']", "allow", "a day is none of"},
		{"allow = 'Mon-Fri'", "allow", "a list"},
		{"deny = ['24.12.2027']", "deny", `"2027-12-24..2028-01-02"`},
		{"deny = ['2028-01-02..2027-12-24']", "deny", "does not end after"},
		{"timezone = 'Berlin'", "timezone", `"Europe/Berlin"`},
		{"timezone = '../../etc/passwd'", "timezone", "no time zone"},
	} {
		_, err := parse(minimal+"[schedule]\n"+c[0], nil)
		refusal(t, err, "schedule."+c[1], c[2])
	}
}

func TestAPolicyBoundsTheHours(t *testing.T) {
	const office, ttl = "schedule.allow = ['Mon-Fri 08:00-18:00']\n", "limits.approval_ttl = '4h'\n"
	for _, c := range [][4]string{
		{office, "allow = ['Mon-Fri 08:00-18:01']", "allow", "only hours within"},
		{office, "allow = []", "allow", "only hours within"},
		{office, "timezone = 'Asia/Tokyo'", "timezone", "instance.bounds.schedule.allow"},
		{office, "allow_override = true", "allow_override", "instance.bounds.schedule.allow"},
		{"schedule.deny = ['2027-12-24']", "allow_override = true", "allow_override", "instance.bounds.schedule.deny"},
		{ttl, "allow = ['Mon']", "allow", "instance.bounds.limits.approval_ttl"},
		{ttl, "deny = ['2027-12-24']", "deny", "instance.bounds.limits.approval_ttl"},
	} {
		_, err := parse(minimal+"[schedule]\n"+c[1], policyOf(t, "[instance.bounds]\n"+c[0]))
		if !refusal(t, err, "schedule."+c[2], c[3]) {
			t.Errorf("%s: not blamed on the policy", c[1])
		}
	}
	accept(t, minimal+"schedule.allow = ['Tue 09:00-12:00', 'Wed,Fri 17:00-18:00']", policyOf(t, "[instance.bounds]\n"+office))

	var noWaiting []bool
	for _, bounds := range []string{"", ttl, ttl + "schedule.allow_override = false", ttl + office, ttl + "schedule.deny = []"} {
		noWaiting = append(noWaiting, accept(t, minimal, policyOf(t, "[instance.bounds]\n"+bounds)).Rules.Hours.NoWaiting)
	}
	if want := []bool{false, true, true, false, false}; !slices.Equal(noWaiting, want) {
		t.Errorf("no approval may wait: got %v, want %v", noWaiting, want)
	}
}

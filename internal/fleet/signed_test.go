package fleet_test

import (
	"bytes"
	"fmt"
	"strings"
	"testing"
	"time"

	"pgregory.net/rapid"

	"pullgate/internal/fleet"
	"pullgate/internal/repo"
	"pullgate/test/sim/fake"
)

var (
	noon       = time.Date(2027, time.March, 2, 12, 0, 0, 0, time.UTC)
	leadKeys   = fake.Keys{Own: "lead", Members: map[fleet.Host]string{"web1": "web1", "web2": "web2"}}
	memberKeys = fake.Keys{Own: "web1", Lead: []string{"next lead", "lead"}}
	leadRules  = fleet.Rules{Name: "prod", Role: fleet.RoleLead, Members: []fleet.Host{"web1", "web2"}, OrderTTL: time.Hour, WaveTimeout: time.Hour}
	web1Rules  = fleet.Rules{Name: "prod", Role: fleet.RoleMember, Host: "web1"}
	board      = fake.New().Start().Board(fake.NewBoard())
)

func order(serial uint64, commit byte) fleet.Order {
	return fleet.Order{Header: fleet.Header{Version: 1, Fleet: "prod"}, Serial: serial, Expires: noon.Add(time.Hour), TTL: 3600,
		Grants: []fleet.Grant{{Hosts: map[fleet.Host]fleet.Move{"web1": {Commit: repo.SHA{commit}, Attempt: serial}}}}}
}

func report(host fleet.Host, counter uint64, state fleet.State) fleet.Report {
	return fleet.Report{Header: fleet.Header{Version: 1, Fleet: "prod"}, Host: host, Counter: counter, Time: noon, News: fleet.News{State: state}}
}

func sealed(t rapid.TB, v interface {
	Seal(fleet.Keys) (fleet.Files, error)
}, key string) fleet.Files {
	files, err := v.Seal(fake.Keys{Own: key})
	if err != nil {
		t.Fatal(err)
	}
	return files
}

// resigned replaces text in a file, and signs that.
func resigned(files fleet.Files, file string, ns fleet.Namespace, key, old, new string) fleet.Files {
	files[file] = bytes.Replace(files[file], []byte(old), []byte(new), 1)
	files[file+fleet.SigSuffix], _ = fake.Keys{Own: key}.Sign(ns, files[file])
	return files
}

func without(files fleet.Files, name string) fleet.Files {
	delete(files, name)
	return files
}

func lookAt(branches map[fleet.Ref]fleet.Files) fleet.Look {
	look := fleet.Look{Branches: map[fleet.Ref]repo.SHA{}, Posts: map[fleet.Ref]fleet.Post{}}
	for ref, files := range branches {
		look.Branches[ref], look.Posts[ref] = board.ID(files), fleet.Post{Files: files}
	}
	return look
}

func lookAtOrder(files fleet.Files) fleet.Look {
	return lookAt(map[fleet.Ref]fleet.Files{web1Rules.Name.OrderRef(): files})
}

func TestABadOrderMovesNothingAndNamesItsCause(t *testing.T) {
	edited := func(old, new string) fleet.Files {
		return resigned(sealed(t, order(6, 2), "lead"), fleet.OrderFile, fleet.OrderNamespace, "lead", old, new)
	}
	changed := func(change func(*fleet.Order)) fleet.Files {
		o := order(6, 2)
		change(&o)
		return sealed(t, o, "lead")
	}
	for name, c := range map[string]struct {
		files fleet.Files
		cause string
	}{
		"unsigned":          {without(sealed(t, order(6, 2), "lead"), "order.json.sig"), "is not signed"},
		"empty":             {fleet.Files{}, "has no file order.json"},
		"a member's key":    {sealed(t, order(6, 2), "web1"), "not signed by a key"},
		"another namespace": {resigned(sealed(t, order(6, 2), "lead"), fleet.OrderFile, fleet.ReportNamespace, "lead", "", ""), "not signed by a key"},
		"another fleet":     {changed(func(o *fleet.Order) { o.Fleet = "test" }), `another fleet, "test"`},
		"older":             {sealed(t, order(4, 2), "lead"), "is replayed"},
		"the same serial":   {sealed(t, order(5, 2), "lead"), "is replayed"},
		"expired":           {changed(func(o *fleet.Order) { o.Expires = noon }), "expired at 2027-03-02 12:00 UTC"},
		"from the future":   {changed(func(o *fleet.Order) { o.Expires = noon.Add(2 * time.Hour) }), "clock has not reached"},
		"oversized":         {changed(func(o *fleet.Order) { o.Grants[0].Tag = strings.Repeat("v", fleet.MaxOrderBytes) }), "larger than 1024 KiB"},
		"newer":             {edited(`"version":1`, `"version":3,"grants":7`), "newer pullgate"},
		"an unknown field":  {edited(`"serial"`, `"only_if":1,"serial"`), "is malformed"},
		"two values":        {edited("\n", "{}"), "is malformed"},
		"no receipt":        {without(sealed(t, order(6, 2), "lead"), fleet.ReceiptFile), "receipt.sig"},
	} {
		t.Run(name, func(t *testing.T) {
			m, good := &fleet.Member{}, lookAtOrder(sealed(t, order(5, 1), "lead"))
			m.Hear(web1Rules, good, memberKeys, fleet.Machine{}, noon)
			if err := m.Fresh(web1Rules, good, noon); err != nil || m.Target.Commit != (repo.SHA{1}) {
				t.Fatalf("the good order gave %v and %v", m.Target, err)
			}
			bad := lookAtOrder(c.files)
			m.Hear(web1Rules, bad, memberKeys, fleet.Machine{}, noon)
			if err := m.Fresh(web1Rules, bad, noon); err == nil || !strings.Contains(err.Error(), c.cause) {
				t.Errorf("got %v, want %q", err, c.cause)
			}
		})
	}
}

func TestAnOrderForOtherHostsLeavesAMemberIdle(t *testing.T) {
	m, rules := &fleet.Member{}, web1Rules
	rules.Host = "web2"
	m.Hear(rules, lookAtOrder(sealed(t, order(5, 1), "lead")), memberKeys, fleet.Machine{}, noon)
	if got := m.Answer(fleet.Facts{}).State; got != fleet.Idle {
		t.Errorf("got %s, want idle", got)
	}
}

func TestABadReportHidesNoOtherAndNamesItsCause(t *testing.T) {
	edited := func(old, new string) fleet.Files {
		return resigned(sealed(t, report("web1", 6, fleet.Soaked), "web1"), fleet.ReportFile, fleet.ReportNamespace, "web1", old, new)
	}
	for name, c := range map[string]struct {
		files fleet.Files
		cause string
	}{
		"unsigned":             {without(sealed(t, report("web1", 6, fleet.Soaked), "web1"), "report.json.sig"), "is not signed"},
		"another member's key": {sealed(t, report("web1", 6, fleet.Soaked), "web2"), "not signed by a key"},
		"another host":         {sealed(t, report("web2", 6, fleet.Soaked), "web1"), `another host, "web2"`},
		"another fleet":        {edited(`"prod"`, `"test"`), "another fleet"},
		"replayed":             {sealed(t, report("web1", 4, fleet.Soaked), "web1"), "is replayed"},
		"oversized":            {edited("{", "{"+strings.Repeat(" ", fleet.MaxReportBytes)), "larger than 32 KiB"},
		"newer":                {edited(`"version":1`, `"version":3`), "newer pullgate"},
		"the lead's own word":  {sealed(t, report("web1", 6, fleet.Silent), "web1"), "is malformed"},
		"a year past 9999":     {edited(`"state"`, `"until":"9999-12-31T23:59:59-12:00","state"`), "is malformed"},
	} {
		t.Run(name, func(t *testing.T) {
			l, web1, web2 := &fleet.Lead{}, leadRules.Name.ReportRef("web1"), leadRules.Name.ReportRef("web2")
			l.Reconfigure(leadRules, noon)
			l.Hear(leadRules, lookAt(map[fleet.Ref]fleet.Files{web1: sealed(t, report("web1", 5, fleet.Idle), "web1")}), leadKeys, noon)
			l.Hear(leadRules, lookAt(map[fleet.Ref]fleet.Files{web1: c.files, web2: sealed(t, report("web2", 1, fleet.Failed), "web2")}), leadKeys, noon)
			rows := l.Rows(leadRules, noon)
			if rows[0].State != fleet.Idle || rows[0].Detail == nil || !strings.Contains(*rows[0].Detail, c.cause) {
				t.Errorf("web1 is %s with %v, want idle and %q", rows[0].State, l.Seats["web1"].Flaw, c.cause)
			}
			if rows[1].State != fleet.Failed {
				t.Errorf("web2 is %s, want failed", rows[1].State)
			}
		})
	}
}

func TestOnlyTheLeadsOwnSignatureShowsThatItWasRestored(t *testing.T) {
	for key, want := range map[string]uint64{"lead": 900, "web1": 0} {
		_, receipt, err := fleet.OpenOrder(fleet.Post{Files: sealed(t, order(900, 1), key)}, "prod", fake.Keys{Own: key}.VerifyOwn)
		if err != nil {
			t.Fatal(err)
		}
		r := report("web1", 1, fleet.Idle)
		r.Seen = receipt
		l := &fleet.Lead{Serial: 7}
		l.Reconfigure(leadRules, noon)
		heard := l.Hear(leadRules, lookAt(map[fleet.Ref]fleet.Files{leadRules.Name.ReportRef("web1"): sealed(t, r, "web1")}), leadKeys, noon)
		if heard.Forgotten != want || l.Serial != 7 {
			t.Errorf("a receipt by %s: forgotten %d and serial %d, want %d and 7", key, heard.Forgotten, l.Serial, want)
		}
	}
}

func TestNoChangedByteOfAnOrderPasses(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		files := sealed(t, order(5, 1), "lead")
		data := files[rapid.SampledFrom([]string{"order.json", "order.json.sig", "receipt.sig"}).Draw(t, "file")]
		data[rapid.IntRange(0, len(data)-1).Draw(t, "at")] ^= rapid.ByteMin(1).Draw(t, "bits")
		if _, _, err := fleet.OpenOrder(fleet.Post{Files: files}, "prod", memberKeys.VerifyLead); err == nil {
			t.Fatal("it passed")
		}
	})
}

func TestARenewalChangesOnlyTheSerialAndTheExpiry(t *testing.T) {
	l := &fleet.Lead{}
	l.Reconfigure(leadRules, noon)
	l.Start(leadRules, repo.SHA{1}, fleet.Terms{By: []string{"ops"}}, 0)
	l.Advance(leadRules, true, noon)
	l.Give(nil)
	first, err := l.Order(leadRules, fleet.Look{}, board, leadKeys, noon)
	if err != nil {
		t.Fatal(err)
	}
	serial, look := l.Serial, lookAtOrder(first.Files)
	if out, err := l.Order(leadRules, look, board, leadKeys, noon.Add(19*time.Minute)); out != nil || err != nil {
		t.Fatalf("before a third of its time it gave %v, %v", out, err)
	}
	second, err := l.Order(leadRules, look, board, leadKeys, noon.Add(21*time.Minute))
	if err != nil {
		t.Fatal(err)
	}
	want := strings.NewReplacer(fmt.Sprint(`"serial":`, serial), fmt.Sprint(`"serial":`, serial+1), "13:00:00", "13:21:00").Replace(string(first.Files[fleet.OrderFile]))
	if got := string(second.Files[fleet.OrderFile]); got != want || !strings.Contains(got, "web2") {
		t.Errorf("got  %swant %s", got, want)
	}
}

func TestTheLargestFleetAndTheLongestNewsFitTheirLimits(t *testing.T) {
	rules, l := leadRules, &fleet.Lead{}
	rules.Members = nil
	for i := range fleet.MaxMembers {
		rules.Members = append(rules.Members, fleet.Host(fmt.Sprintf("%064d", i)))
	}
	l.Reconfigure(rules, noon)
	l.Start(rules, repo.SHA{1}, fleet.Terms{}, 0)
	l.Advance(rules, true, noon)
	l.Give(nil)
	if _, err := l.Order(rules, fleet.Look{}, board, leadKeys, noon); err != nil {
		t.Error(err)
	}

	long := strings.Repeat("<", 1<<20)
	news := fleet.News{State: fleet.Failed, Detail: long, Fault: long, Past: make([]repo.SHA, 1000)}
	out, err := new(fleet.Member).Report(web1Rules, news, fleet.Look{}, board, memberKeys, fleet.Machine{}, noon)
	if err == nil {
		_, err = fleet.OpenReport(fleet.Post{Files: out.Files}, "prod", "web1", leadKeys)
	}
	if err != nil {
		t.Error(err)
	}
}

func TestNamesAreSafeInABranch(t *testing.T) {
	for _, good := range []string{"web1", "DB-2.example.com", "pi_3"} {
		if _, err := fleet.ParseHost(good); err != nil {
			t.Error(err)
		}
	}
	for _, bad := range []string{"", "a/b", "a..b", ".a", "a.", "-a", "a.lock", "web*", "a b", "wéb", "a\n", strings.Repeat("a", 65)} {
		if _, err := fleet.ParseHost(bad); err == nil {
			t.Errorf("%q passed as a host", bad)
		}
	}
}

package doctor

import (
	"context"
	"fmt"
	"os"
	"slices"
	"time"

	"pullgate/internal/config"
	"pullgate/internal/fleet"
	"pullgate/internal/fleet/board"
	"pullgate/internal/host"
	"pullgate/internal/instance"
	"pullgate/internal/message"
	"pullgate/internal/problem"
	"pullgate/internal/repo"
	"pullgate/internal/review/signature"
	"pullgate/systemd"
)

func (d *doctor) fleet(cfg *config.Instance) {
	if cfg.Rules.Fleet.Role == fleet.RoleLead {
		d.members(cfg)
	}
	if cfg.Rules.Fleet.Role != "" {
		d.probe(cfg.Name, CheckFleet, systemd.Run(string(cfg.Name)), cfg.FleetCredential())
	}
}

func (d *doctor) members(cfg *config.Instance) {
	r := cfg.Rules.Fleet
	switch {
	case len(r.Members) == 0:
		d.problem(cfg.Name, CheckFleet, cfg.Fleet.Members.Path, "lists no member",
			fmt.Sprintf("pullgate fleet %s invite HOST", cfg.Name))
	case len(r.Members) > 1 && !slices.ContainsFunc(r.Members, func(h fleet.Host) bool { return r.WaveOf(h) > 0 }):
		d.advise(cfg.Name, CheckFleet, "fleet.waves", "has every member in the first wave, so there is no canary",
			fmt.Sprintf(`name one first: waves = [["%s"], ["*"]]`, r.Members[0]))
	}
	for _, glob := range slices.Concat(append(slices.Clip(r.Waves), r.MayMiss)...) {
		if len(r.Members) > 0 && !slices.ContainsFunc(r.Members, fleet.Globs{glob}.Match) {
			d.advise(cfg.Name, CheckFleet, "fleet.waves or fleet.may_miss", fmt.Sprintf("%q matches no member", glob), "correct it, unless such hosts are yet to come")
		}
	}
}

// probeFleet reads the board as a run would, and judges what it holds.
func (d *doctor) probeFleet(ctx context.Context, name instance.Name) error {
	cfg, err := host.Load(d.dirs, name)
	if err != nil || cfg.Rules.Fleet.Role == "" {
		return err
	}
	if _, err := board.ReadSigningKey(host.SigningKey(cfg)); err != nil {
		return inConfig(cfg.Path, problem.All(err))
	}
	posts, err := d.readBoard(ctx, cfg)
	if err != nil {
		return inConfig(cfg.Path, problem.All(err))
	}
	// Load has accepted the one that is set.
	lead, _ := signature.ParseSigners(cfg.Fleet.Lead.Data)
	members, _ := board.ParseMembers(cfg.Fleet.Members.Data)
	if keys := board.NewKeys(host.SigningKey(cfg), lead, members); cfg.Rules.Fleet.Role == fleet.RoleLead {
		d.reports(cfg, posts, keys)
	} else {
		d.order(cfg, posts, keys)
	}
	return nil
}

func (d *doctor) readBoard(ctx context.Context, cfg *config.Instance) (map[fleet.Ref]fleet.Post, error) {
	scratch, err := os.MkdirTemp("", "pullgate-doctor-")
	if err != nil {
		return nil, err
	}
	defer os.RemoveAll(scratch)
	r := cfg.Rules.Fleet
	b := board.Board{Ctx: ctx, Name: r.Name, Remote: host.BoardRemote(cfg), Scratch: scratch, Warn: func(string) {}}
	b.Remote.Timeout = min(cfg.FetchTimeout, host.ProbeTimeout)
	if err := b.Probe(); err != nil {
		return nil, err
	}
	if ref, err := b.Default(); err == nil && slices.Contains(r.Refs(), ref) {
		d.advise(cfg.Name, CheckFleet, "fleet.board",
			"has "+string(ref)+" as its default branch, which GitLab protects from forced pushes",
			"make another branch the default, and take any protection off this one")
	}
	branches, err := b.List(r.Refs())
	if err != nil {
		return nil, err
	}
	limit := fleet.MaxReportBytes
	if id := branches[r.Name.OrderRef()]; r.Role == fleet.RoleMember && !id.IsZero() {
		branches, limit = map[fleet.Ref]repo.SHA{r.Name.OrderRef(): id}, fleet.MaxOrderBytes
	} else {
		delete(branches, r.Name.OrderRef())
	}
	if len(branches) == 0 {
		return nil, nil
	}
	return b.Read(branches, limit)
}

func (d *doctor) order(cfg *config.Instance, posts map[fleet.Ref]fleet.Post, keys fleet.Keys) {
	const place = "the lead's order"
	r := cfg.Rules.Fleet
	post, found := posts[r.Name.OrderRef()]
	if !found {
		d.problem(cfg.Name, CheckFleet, place, "is not on the board", "see that the lead runs, with the same fleet.name and fleet.board")
		return
	}
	order, _, err := fleet.OpenOrder(post, r.Name, keys.VerifyLead)
	if err != nil {
		d.problem(cfg.Name, CheckFleet, place, err.Error(),
			fmt.Sprintf("if the lead has a new key, run: pullgate fleet %s trust KEY; else find out who wrote the board", cfg.Name))
		return
	}
	if err := order.Live(time.Now()); err != nil {
		d.problem(cfg.Name, CheckClock, place, err.Error(), "see that the lead runs; and on both hosts: timedatectl set-ntp true")
	}
	if key, err := keys.OwnID(); err == nil && order.ForAnother(r.Host, key) {
		d.problem(cfg.Name, CheckFleet, place, fmt.Sprintf("is for a %s with another key, so this host applies and reports nothing", r.Host),
			fmt.Sprintf("if this host is to have that name, run this, and do as it says: pullgate fleet %s key", cfg.Name))
	} else if order.For(r.Host).IsZero() {
		d.advise(cfg.Name, CheckFleet, place, fmt.Sprintf("does not name %s: the lead does not list it, or has rolled nothing out to it yet", r.Host),
			fmt.Sprintf("for the command that lists it, run: pullgate fleet %s key", cfg.Name))
	}
}

func (d *doctor) reports(cfg *config.Instance, posts map[fleet.Ref]fleet.Post, keys fleet.Keys) {
	r, now := cfg.Rules.Fleet, time.Now()
	var missing, early, old []fleet.Host
	for _, member := range r.Members {
		post, found := posts[r.Name.ReportRef(member)]
		report, err := fleet.OpenReport(post, r.Name, member, keys)
		switch {
		case found && err != nil:
			d.problem(cfg.Name, CheckFleet, "the report of "+string(member), err.Error(),
				"if it has a new key, run there, and do as it says: pullgate fleet NAME key")
		case found && report.Time.Sub(now) > fleet.MaxSkew:
			early = append(early, member)
		case r.MayMiss.Match(member):
		case !found:
			missing = append(missing, member)
		case now.Sub(report.Time) > fleet.SilentAfter:
			old = append(old, member)
		}
	}
	list := func(hosts []fleet.Host, check Check, cause, fix string) {
		if len(hosts) > 0 {
			d.problem(cfg.Name, check, message.Hosts(hosts), cause, fix)
		}
	}
	list(missing, CheckFleet, "no report is on the board", "run there: pullgate doctor")
	list(old, CheckFleet, "the last report is more than "+fleet.SilentAfter.String()+" old, by the member's clock", "run there: pullgate doctor")
	list(early, CheckClock, "the report is dated ahead of this host's clock", "on both hosts: timedatectl set-ntp true")
}

package setup

import (
	"context"
	"errors"
	"fmt"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"pullgate/internal/config"
	"pullgate/internal/gate/quorum"
	"pullgate/internal/host/service"
	"pullgate/internal/problem"
	"pullgate/internal/safefs"
	"pullgate/internal/tg"
	"pullgate/systemd"
)

func (o *Options) approvalEntries() draft {
	return draft{
		{key: "approval.quorum", to: new(int64), example: "2", note: "how many people must tap Apply",
			flag: "quorum", usage: "apply a commit only when `N` different people have tapped"},
		{key: "approval.approvers", to: new([]string), example: `["owner", "oncall"]`, note: "only their taps count here"},
	}
}

// planApprovers adds the people of --approver to the listener's config, once
// that exists, and holds the instance's quorum against who will be there.
func (s *setUp) planApprovers() error {
	if !s.cfg.Rules.Chat {
		if len(s.Approvers) > 0 {
			return problem.Refuse("--approver", "needs Telegram, which this instance does without", "leave the flag out")
		}
		return besidesTrustFile(s.cfg.TakeTeam(nil, nil))
	}
	text, err := s.comingListener()
	if err != nil {
		return err
	}
	if s.group {
		text = withChat(text, tg.Group{ID: -int64(standIn)})
	}
	cfg, err := config.ParseListener(s.dirs.Listener(), text, s.policy)
	for i, arg := range s.Approvers {
		if err != nil {
			return err
		}
		text, err = s.planApprover(arg, cfg, text, standIn+1+quorum.UserID(i))
		if err != nil {
			return err
		}
		cfg, err = config.ParseListener(s.dirs.Listener(), text, s.policy)
	}
	if err != nil {
		return err
	}
	return besidesTrustFile(s.cfg.TakeTeam(cfg, nil))
}

// standIn starts the IDs that hold the place of people who are yet to be paired.
const standIn quorum.UserID = 1 << 52

// comingListener is the listener's config as the steps before will leave it.
func (s *setUp) comingListener() ([]byte, error) {
	if safefs.Exists(s.dirs.Listener()) {
		return safefs.ReadFile(s.dirs.Listener(), config.MaxSize)
	}
	if cfg, _ := s.tryListener(); cfg != nil && cfg.OwnerID == 0 {
		given := s.chat
		defer func() { s.chat = given }()
		s.chat.OwnerID = int64(standIn)
		_, _ = s.tryListener() // for the chat that goes with the owner
	}
	return s.listenerFile.text(), nil
}

// planApprover reads NAME=ID, or a NAME to be paired, and returns text with that person.
func (s *setUp) planApprover(arg string, cfg *config.Listener, text []byte, unpaired quorum.UserID) ([]byte, error) {
	name, digits, hasID := strings.Cut(arg, "=")
	id, err := strconv.ParseInt(digits, 10, 64)
	person := quorum.Person{Name: name, ID: quorum.UserID(id)}
	listed, isListed := cfg.Team().Named(name)
	switch {
	case hasID && (err != nil || id < 1):
		return nil, problem.Refuse("--approver", "has no Telegram user ID after the =", "write it like: --approver oncall=123456789")
	case isListed && hasID && listed.ID != person.ID:
		return nil, problem.Refuse("--approver", fmt.Sprintf("%s has another ID in %s", name, cfg.Path), "choose another name, or edit that file")
	case isListed:
		return text, nil
	case cfg.ChatID > 0:
		return nil, problem.Refuse("--approver", "needs a group chat, and the questions go to the owner's private one",
			"make a group with the people in Telegram, and add: --group")
	case !hasID && setting(cfg.Settings(), "approvers").Bound != "":
		return nil, problem.Refuse("--approver", "needs the person's ID, as the managed policy bounds the approvers", "see the bounds in "+s.policy.Path)
	case !hasID:
		s.lack("the ID in --approver " + name + "=ID")
	}
	s.add(fmt.Sprintf("add the approver %s to %s", name, cfg.Path), func() error { return s.addApprover(person) })
	if !hasID {
		return withApprover(text, quorum.Person{Name: name, ID: unpaired}), nil
	}
	return withApprover(text, person), nil
}

func (s *setUp) addApprover(person quorum.Person) error {
	cfg, err := config.ReadListener(s.dirs.Listener(), s.policy)
	if err == nil && person.ID == 0 {
		person.ID, err = s.pairApprover(cfg, person.Name)
	}
	if err != nil {
		return err
	}
	text, err := safefs.ReadFile(cfg.Path, config.MaxSize)
	if err != nil {
		return err
	}
	text = withApprover(text, person)
	if _, err := config.ParseListener(cfg.Path, text, s.policy); err != nil {
		return err
	}
	return rewrite(cfg.Path, text)
}

// pairApprover starts the listener again, which the pairing stops: after a failure
// the last step of init is not reached, and other instances need it.
func (s *setUp) pairApprover(cfg *config.Listener, name string) (quorum.UserID, error) {
	token, err := parseTokenFile(botSecret(cfg.TokenFile, s.cfg.ListenerUser).path)
	if err != nil {
		return 0, problem.Refuse("--approver", "cannot make a link, as init cannot read the bot token", "give the ID: --approver "+name+"=123456789")
	}
	id, err := s.pair(tg.NewClient(cfg.APIURL, token), "Send this link to "+name+", who opens it and presses Start", "Is that "+name+", who may approve commits?")
	if err == nil && cfg.Team().Has(quorum.UserID(id)) {
		err = problem.Refuse("--approver", "the link was opened by somebody who can approve already", "run init again, and let "+name+" open the link")
	}
	return quorum.UserID(id), errors.Join(err, service.Control(context.WithoutCancel(s.ctx), "start", systemd.Listener))
}

var approversHeader = regexp.MustCompile(`(?m)^[ \t]*\[[ \t]*approvers[ \t]*\].*\n`)

// withApprover adds a line to the listener's config, and keeps every other byte.
func withApprover(text []byte, p quorum.Person) []byte {
	name := p.Name
	if !bareKey.MatchString(name) {
		name = literal(name)
	}
	line := fmt.Appendf(nil, "%s = %d\n", name, int64(p.ID))
	if !strings.HasSuffix(string(text), "\n") {
		text = slices.Concat(text, []byte("\n"))
	}
	if at := approversHeader.FindIndex(text); at != nil {
		return slices.Concat(text[:at[1]], line, text[at[1]:])
	}
	return slices.Concat(text, []byte("\n[approvers]\n"), line)
}

var bareKey = regexp.MustCompile(`^[\w-]+$`)

package sim

import (
	"errors"
	"strings"

	"pullgate/internal/command"
	"pullgate/internal/problem"
	"pullgate/internal/repo"
	"pullgate/test/fakebot"
	"pullgate/test/sim/fake"
)

// outagesFeature is what fails for a while: the servers, the configs, the
// listener, the disk and the services.
func outagesFeature() feature {
	return feature{
		moves:  outageMoves,
		states: []string{"a step that cannot go on", "alarm"},
		endOutages: func(w *world) {
			w.script, w.diskFull, w.noRoomForTrees, w.Refusal, w.Repo.Down = nil, false, false, nil, nil
			w.listener.down, w.listener.refusal = false, nil
			w.bot.Heal()
		},
	}
}

func outageMoves(a *author) []move {
	refusal := func() error { return pick(a.dice, configRefusal(), policyRefusal()) }
	return []move{
		func() { a.toggle("the git server is down", &a.Repo.Down, errors.New("connection refused")) },
		func() { a.toggle("the link keeps breaking", &a.Repo.Down, repo.ErrLinkBroke) },
		func() { a.toggle("the config is refused", &a.Refusal, refusal()) },
		func() { a.toggle("the listener's config is refused", &a.listener.refusal, refusal()) },
		func() {
			a.listener.down, a.listener.Listener = !a.listener.down, nil
			a.note("the listener is down: %v", a.listener.down)
		},
		func() { a.diskFull = !a.diskFull; a.note("the disk is full: %v", a.diskFull) },
		func() {
			err := pick(a.dice, fakebot.TooManyRequests(20), fakebot.BadGateway(), fakebot.Reset(), fakebot.BadRequest(refusedForGood))
			a.note("Telegram answers: %v", err)
			a.bot.Fail(fakebot.Fault{Method: pick(a.dice, "sendMessage", "editMessageText"), Err: err, Times: pick(a.dice, 1, 3),
				Match: func(p fakebot.Params) bool { return err.Code != 400 || !strings.Contains(p.Text, "could not be sent") }})
		},
		func() {
			a.note("every apply and health fails from now on")
			a.script = func(ran fake.Ran) (res command.Result) {
				if !ran.Role.Confined() {
					res = fake.Fail("no such service\n")
				}
				return res
			}
		},
		func() {
			a.note("the next apply leaves no room for trees")
			a.script = func(ran fake.Ran) (res command.Result) {
				a.noRoomForTrees = a.noRoomForTrees || ran.Role == command.Apply
				return res
			}
			a.newCommit(a.trait())
			a.deploy()
		},
		func() {
			a.note("a blob is damaged")
			a.Repo.Damage(a.Repo.Files(pick(a.dice, a.commits...))["app/conf"].ID())
		},
	}
}

// toggle starts an outage, or ends it.
func (a *author) toggle(what string, fault *error, cause error) {
	if *fault != nil {
		cause = nil
	}
	*fault = cause
	a.note("%s: %v", what, cause)
}

func configRefusal() error { return &problem.Refusal{Problems: misspeltKey()} }
func policyRefusal() error { return &problem.Refusal{Problems: misspeltKey(), Policy: true} }

func misspeltKey() []*problem.Problem {
	return []*problem.Problem{{Place: "web.toml", Cause: "unknown key <mdoe>", Fix: "write mode"}}
}

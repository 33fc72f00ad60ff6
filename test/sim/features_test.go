package sim

import (
	"pullgate/internal/gate"
	"pullgate/internal/gate/marks"
	"pullgate/internal/gate/saved"
	"pullgate/internal/gate/turn"
	"pullgate/internal/review/verdict"
	"pullgate/internal/spool"
	"pullgate/test/sim/fake"
)

// features lists what the schedules play and the model knows, beyond a commit's
// plain way from the tip to the host. Each has a file feature_NAME_test.go. It
// is called once for each world, so a feature may keep an account in a closure.
func features() []feature {
	return []feature{
		basicsFeature(),
		branchFeature(),
		ownerFeature(),
		rollbackFeature(),
		recoveryFeature(),
		routineFeature(),
		noesFeature(),
		chatFeature(),
		scopeFeature(),
		signaturesFeature(),
		syncFeature(),
		upgradeFeature(),
		windowFeature(),
		clockFeature(),
		hoursFeature(),
		outagesFeature(),
		restoreFeature(),
		tamperingFeature(),
		approversFeature(),
		tagsFeature(),
		ownFeature(),
		waitFeature(),
	}
}

// feature is one capability's part in the simulator. Any field may be left out.
type feature struct {
	// What the schedules do.

	// choose makes its choices in a seed's first config.
	choose func(a *author, r *gate.Rules)
	// changes are its edits of the config in the middle of a story.
	changes []configChange
	// moves are its steps of a story. It is asked once, after choose: a feature
	// that the seed left off gives none, and so takes no turns from the others.
	moves func(a *author) []move
	// interruptions may happen just before a call of a running process.
	interruptions func(a *author, c fake.Call) []move
	// states must each be reached by an ordinary run of the schedules: as an
	// event of the history, as "mark KIND", or through model.reach.
	states []string

	// What the model sees. Each comes after the model's own checks.

	// watch wraps the parts of a process's World whose calls it must see.
	watch func(p *process, w *turn.World)
	// offered sees a new question, window or approval in auto mode.
	offered func(p *process, o *offer)
	// sending sees a message on its way to the outbox.
	sending func(p *process, msg spool.Message)
	// received sees a tap reach the inbox, honest or forged.
	received func(o *offer, a spool.Approval)
	// saved sees a new state on the disk. It is p.m.state by then.
	saved func(p *process, before *saved.File)
	// applying sees the first touch of the host on an approval.
	applying func(p *process, o *offer)
	// marks judges each kind of mark that it brings: was there such a verdict?
	marks map[verdict.Kind]func(p *process, mark marks.Mark) bool

	// How a story ends.

	// endOutages mends whatever its moves have broken.
	endOutages func(w *world)
	// waits reports that it holds the tip back, and that the owner knows.
	waits func(w *world) bool
	// doAsTold makes the owner's next move towards the tip, if that is its to make.
	doAsTold func(w *world) (moved bool)
	// audit checks the record of the settled instance.
	audit func(w *world)
}

// move is one step of a story.
type move = func()

// configChange is an edit of the config, with its name for the trace.
type configChange struct {
	name string
	edit func(a *author, r *gate.Rules)
}

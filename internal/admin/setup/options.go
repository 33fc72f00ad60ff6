package setup

import (
	"flag"
	"slices"
	"time"

	"pullgate/internal/config"
	"pullgate/internal/instance"
	"pullgate/internal/review/tags"
)

// Options are the answers that the command line gives ahead of the questions,
// and those that init finds by itself.
type Options struct {
	Name instance.Name

	HostKey, JumpHostKey, HTTPSTokenFile, BotTokenFile string
	Apply                                              string
	Approvers                                          []string // each NAME or NAME=ID
	NoTelegram                                         bool

	Fleet FleetOptions

	Wait   time.Duration // for the repo to let this host in
	Every  time.Duration // between fetches; zero leaves the timer as it is
	DryRun bool

	profile, host, syncTo, diff string
	apply                       []string
	repo                        config.Repo
	chat                        config.Listener
	keyType                     keyType
	tags                        tags.Rule
	chatEnabled, trees          *bool

	onFailure, syncOwner, syncDirMode, syncReader string

	refuseIncomplete bool
	group            bool // is to be paired

	instanceFile, listenerFile draft
}

// NewOptions declares the flags that stand for a key of a config. A section
// that init can write has its entries in a file of its own, and a line here.
func NewOptions(flags *flag.FlagSet) *Options {
	o := new(Options)
	o.instanceFile = slices.Concat(
		draft{
			{key: "profile", to: &o.profile, flag: "profile", usage: "use this `PROFILE` of the managed policy"},
			{key: "host", to: &o.host, flag: "host", usage: "call this host `NAME` in messages and in a fleet"},
			{key: "on_failure", to: &o.onFailure, example: `"rollback"`, note: "apply the last good commit again; unset, a failed one is held"},
		},
		o.repoEntries(),
		o.commandEntries(),
		o.syncEntries(),
		o.diffEntries(),
		draft{{key: "limits.refuse_incomplete", to: &o.refuseIncomplete, note: "refuse a commit with a submodule or an LFS pointer"}},
		o.approvalEntries(),
		o.scheduleEntries(),
		o.fleetEntries(),
		draft{{key: "listener.enabled", to: &o.chatEnabled, note: "answer with pullgate approve and pullgate skip"}},
	)
	o.listenerFile = o.listenerEntries()
	o.instanceFile.declare(flags)
	o.listenerFile.declare(flags)
	draft{{to: &o.Approvers, flag: "approver", usage: "let `NAME[=ID]` approve too; without the Telegram user ID, pair them through a link"}}.declare(flags)
	flags.StringVar(&o.syncReader, "sync-reader", "",
		"let `WHO` read the synced directory: a user such as www-data, everyone, or root")
	flags.BoolVar(&o.group, "group", false, "ask in a Telegram group, which you pair through a link")
	return o
}

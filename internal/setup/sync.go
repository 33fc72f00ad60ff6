package setup

func (o *Options) syncEntries() draft {
	return draft{{key: "sync.to", to: &o.syncTo, example: `"/srv/stack"`, note: "is brought to the commit after the tap",
		flag: "sync-to", usage: "bring `DIR` to the commit after a tap"}}
}

package setup

func (o *Options) scheduleEntries() draft {
	return draft{
		{key: "schedule.allow", to: new([]string), example: `["Mon-Fri 09:00-17:00"]`, note: "at other times an approval waits",
			flag: "hours", usage: "apply only within `HOURS`, such as \"Mon-Fri 09:00-17:00\"; may be repeated"},
		{key: "schedule.deny", to: new([]string),
			flag: "deny", usage: "apply nothing on these `DAYS`, such as 2027-12-24..2028-01-02; may be repeated"},
		{key: "schedule.timezone", to: new(string),
			flag: "timezone", usage: "read those in the time `ZONE`, such as Europe/Berlin, not in the host's"},
		{key: "schedule.allow_override", to: new(bool),
			flag: "allow-override", usage: "offer Apply now outside the hours"},
	}
}

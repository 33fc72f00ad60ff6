package message

import (
	"fmt"

	"pullgate/internal/fleet"
	"pullgate/internal/repo"
	"pullgate/internal/review/verdict"
)

// What "pullgate wait" says.

func NotFetched(prefix repo.Prefix) string {
	return fmt.Sprintf("%s is not among the commits that this host has fetched.", prefix)
}

func (w Writer) IsLive(sha repo.SHA) string {
	if sha == w.Applied {
		return w.Subjects.Name(sha) + " is live."
	}
	return fmt.Sprintf("%s is live, as part of %s.", w.Subjects.Name(sha), w.Subjects.Name(w.Applied))
}

func (w Writer) ChangesNothing(sha repo.SHA) string {
	return w.Subjects.Name(sha) + " changes nothing here."
}

// NotLive gives the verdict on the commit that was to bring sha.
func (w Writer) NotLive(sha, carrier repo.SHA, why verdict.Kind) string {
	if sha == carrier {
		return fmt.Sprintf("%s is not live: it %s.", w.Subjects.Name(sha), Mark(why))
	}
	return fmt.Sprintf("%s is not live: %s, which contains it, %s.",
		w.Subjects.Name(sha), w.Subjects.Name(carrier), Mark(why))
}

func NotOnMember(host fleet.Host, state fleet.State) string {
	return fmt.Sprintf("It is not live on %s, whose state is: %s.", host, state)
}

func NotYetOn(hosts []fleet.Host) string { return "It is not yet live on " + Hosts(hosts) + "." }

// Missed is the end of a sentence on a fleet, if some hosts of may_miss lack the commit.
func Missed(hosts []fleet.Host) string {
	if len(hosts) == 0 {
		return ""
	}
	return " Not waited for, by fleet.may_miss: " + Hosts(hosts) + "."
}

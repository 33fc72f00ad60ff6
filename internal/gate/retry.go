package gate

import "time"

// Retry paces the attempts after a fault.
type Retry struct {
	Count int       `json:"count"`
	Since time.Time `json:"since"`
	Cause string    `json:"cause"`
}

func (r Retry) after(cause error, now time.Time) Retry {
	return Retry{Count: r.Count + 1, Since: now, Cause: causeOf(cause)}
}

func (st *State) backOff(cause error, now time.Time) { st.Retry = st.Retry.after(cause, now) }

// at is when to try again: at once the first time, then after 2, 4 and up to
// 64 minutes.
func (r Retry) at() time.Time {
	if r.Count < 2 {
		return time.Time{}
	}
	return r.Since.Add(time.Minute << min(r.Count-1, 6))
}

package message

import (
	"fmt"
	"time"
)

// BackingOff is the log's line for a run that does not fetch.
func (w Writer) BackingOff(until time.Time) string {
	return fmt.Sprintf("the link to the git server keeps breaking, so the next fetch waits until %s; to try now, run: %s", clockTime(until), w.Command("resume"))
}

package setup

import (
	"fmt"
	"time"

	"pullgate/internal/instance"
	"pullgate/internal/problem"
	"pullgate/internal/safefs"
)

func everyFile(name instance.Name) string {
	return fmt.Sprintf("/etc/systemd/system/pullgate-run@%s.timer.d/every.conf", name)
}

// planEvery writes a drop-in for the timer, or replaces the one that it wrote.
func (s *setUp) planEvery() error {
	if s.Every == 0 {
		return nil
	} else if s.Every < time.Minute || s.Every > 24*time.Hour {
		return problem.Refuse("--every", s.Every.String()+" is not from 1m to 24h", "write it like: --every 30m")
	}
	// The empty value clears every time that the unit had, the first after a boot too.
	text := fmt.Sprintf("[Timer]\nOnUnitInactiveSec=\nOnActiveSec=10s\nOnUnitInactiveSec=%ds\n", int(s.Every.Seconds()))
	s.add("fetch every "+s.Every.String()+", by "+everyFile(s.Name), func() error {
		return create(everyFile(s.Name), []byte(text), 0o644, safefs.Self())
	})
	return nil
}

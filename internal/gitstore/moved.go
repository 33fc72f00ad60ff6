package gitstore

import "pullgate/internal/remote"

// The names that moved to package remote, until every caller has followed.
type (
	Remote = remote.Remote
	Secret = remote.Secret
	URL    = remote.URL
)

const (
	SSH   = remote.SSH
	HTTPS = remote.HTTPS
)

var (
	ParseURL, CheckBranch, LacksPin, ScanHostKeys = remote.ParseURL, remote.CheckBranch, remote.LacksPin, remote.ScanHostKeys

	ErrUnreachable, ErrRefused, ErrNoRepo = remote.ErrUnreachable, remote.ErrRefused, remote.ErrNoRepo
	ErrEmpty, ErrNoBranch                 = remote.ErrEmpty, remote.ErrNoBranch
)

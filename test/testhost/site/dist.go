package site

import (
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"sync"
	"testing"

	"pullgate/test/testhost"
)

// Version is that of the pullgate which a site gets.
const Version = "1.0.0"

// Dist is what the packaging script makes for this architecture, by file name.
type Dist map[string]string

// built is shared by all the tests of a binary.
var built = sync.OnceValues(func() (Dist, error) { return Build(Version) })

// Build runs the packaging script.
func Build(version string) (Dist, error) { return BuildFrom(Source("."), version) }

// BuildFrom is Build for another copy of the source.
func BuildFrom(source, version string) (Dist, error) {
	_, lock, err := testhost.LockCache("dist")
	if err != nil {
		return nil, err
	}
	defer lock.Close()
	out, err := os.MkdirTemp("", "pullgate-dist-")
	if err != nil {
		return nil, err
	}
	defer os.RemoveAll(out)
	cmd := exec.Command(filepath.Join(source, "packaging/build.sh"), runtime.GOARCH)
	cmd.Env = append(os.Environ(), "VERSION="+version, "SOURCE_DATE_EPOCH=1700000000", "OUT="+out)
	if text, err := cmd.CombinedOutput(); err != nil {
		return nil, fmt.Errorf("%s: %w\n%s", cmd, err, text)
	}
	files, err := os.ReadDir(out)
	dist := Dist{}
	for _, file := range files {
		data, err := os.ReadFile(filepath.Join(out, file.Name()))
		if err != nil {
			return nil, err
		}
		dist[file.Name()] = string(data)
	}
	return dist, err
}

// Source is the place of one of the project's files.
func Source(path string) string {
	_, self, _, _ := runtime.Caller(0)
	return filepath.Join(filepath.Dir(self), "../../..", path)
}

// Download puts the files in the host's /root.
func (s *Site) Download(t testing.TB, dist Dist) {
	t.Helper()
	for name, data := range dist {
		s.Write(t, "/root/"+name, data, 0o644)
	}
}

// Neighbour boots another host with the .deb installed, which reaches the same servers.
func (s *Site) Neighbour(t testing.TB) *Site {
	t.Helper()
	next := *s
	next.Host = s.Host.Neighbour(t)
	next.Download(t, s.Dist)
	next.Run(t, "dpkg -i pullgate_*.deb")
	return &next
}

package main

import (
	"cmp"
	"fmt"
	"log"
	"os"
	"os/exec"
	"os/user"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"golang.org/x/sys/unix"

	"pullgate/test/sshd"
)

type bench struct {
	dir          string
	reposDir     string // where the generated repos are kept
	rounds       int
	server       *sshd.Server
	listenerUser *user.User
	repos        map[string]*source

	compared, single []string // rows of the two tables
}

func newBench(dir, reposDir, binary string, rounds int) *bench {
	b := &bench{dir: must(filepath.Abs(dir)), reposDir: must(filepath.Abs(cmp.Or(reposDir, dir+"/repos"))),
		rounds: rounds, repos: map[string]*source{}, listenerUser: must(user.Current())}
	spread(b.dir)
	if os.Geteuid() == 0 {
		b.listenerUser = must(user.Lookup("daemon"))
	}
	check(os.Chmod(b.dir, 0o755))
	build := exec.Command("go", "build", "-ldflags=-s -w", "-o", b.dir+"/bin/",
		"pullgate/cmd/pullgate", "pullgate/test/bench/measure")
	build.Env, build.Stderr = append(os.Environ(), "CGO_ENABLED=0", "GOFLAGS=-trimpath"), os.Stderr
	check(build.Run())
	if binary != "" {
		check(os.WriteFile(b.dir+"/bin/pullgate", must(os.ReadFile(binary)), 0o755))
	}
	check(os.Mkdir(b.dir+"/sshd", 0o700))
	b.server = must(sshd.Start(b.dir+"/sshd", sshd.Options{}))
	return b
}

// spread has ext4 put each directory below dir in a block group of its own, as
// "chattr +T" does. Without a journal, it is slow for minutes to create files
// in a group where many were deleted. Other file systems refuse, and need not.
func spread(dir string) {
	const topDir = 0x20000
	f := must(os.Open(dir))
	defer f.Close()
	if flags, err := unix.IoctlGetUint32(int(f.Fd()), unix.FS_IOC_GETFLAGS); err == nil {
		_ = unix.IoctlSetPointerInt(int(f.Fd()), unix.FS_IOC_SETFLAGS, int(flags|topDir))
	}
}

// command runs in dir, where "pg" is pullgate on the instance in that directory
// and "git" has the settings that a careful host would give it.
func (b *bench) command(dir string, argv ...string) *exec.Cmd {
	const prelude = `pg() { verb=$1; shift; pullgate $verb web "$@" --config-dir etc --state-dir state --spool-dir spool; }; `
	argv = slices.Concat(argv[:len(argv)-1], []string{"/bin/sh", "-ec", prelude + argv[len(argv)-1]})
	cmd := exec.Command(argv[0], argv[1:]...)
	cmd.Dir = dir
	cmd.Env = []string{"PATH=" + b.dir + "/bin:" + os.Getenv("PATH"), "LC_ALL=C", "GIT_CONFIG_NOSYSTEM=1", "GIT_CONFIG_GLOBAL=/dev/null",
		"GIT_CONFIG_PARAMETERS='transfer.fsckObjects=true' 'gc.auto=0' 'maintenance.auto=false'",
		"GIT_SSH_COMMAND=ssh -F /dev/null -o IdentitiesOnly=yes -o IdentityAgent=none -o GlobalKnownHostsFile=/dev/null -o BatchMode=yes" +
			" -i " + b.server.Key + " -o UserKnownHostsFile=" + b.server.KnownHosts}
	return cmd
}

// sh runs a script, which is the last argument, and returns its output.
func (b *bench) sh(dir string, argv ...string) string {
	out, err := b.command(dir, argv...).CombinedOutput()
	if err != nil {
		log.Panicf("%s: %v\n%s", argv[len(argv)-1], err, out)
	}
	return strings.TrimSpace(string(out))
}

// host makes a directory with the config of an instance that follows r, and an
// empty bare repo for git to do the same in.
func (b *bench) host(r *source, moreConfig string) string {
	dir := must(os.MkdirTemp(b.dir, "host-"))
	check(os.Chmod(dir, 0o755))
	b.sh(dir, "mkdir etc; git init -q --bare --template= git")
	check(os.WriteFile(dir+"/etc/web.toml", fmt.Appendf(nil, `[repo]
url = %q
deploy_key = %q
known_hosts = %q
[commands]
apply = ["/bin/sh", "-c", %q]
[listener]
user = %q
%s`, b.server.URL(r.dir), b.server.Key, b.server.KnownHosts, b.stamp(), b.listenerUser.Username, moreConfig), 0o644))
	return dir
}

// configure replaces a host's config with one that reads r by its path, and has no chat.
func (b *bench) configure(host string, r *source, more string) {
	check(os.WriteFile(host+"/etc/web.toml", fmt.Appendf(nil,
		"repo.url = %q\nlistener.enabled = false\nlimits = {max_files = 200000, questions_per_day = 1000}\n%s\n",
		r.dir, more), 0o644))
}

// stamp is a command that marks a point within a timed script.
func (b *bench) stamp() string { return "date +%s%N >" + b.dir + "/stamp" }

// side is one of the things that a row compares.
type side struct {
	host   string // a fresh copy of it is used each time
	script string
	// proof runs afterwards, and fails unless the work was done.
	proof string
}

type sample struct {
	wall, cpu, toStamp time.Duration
	peak, written      int64
}

// turns times the sides one after another, round by round. It returns the
// median times and the highest peak of each.
func (b *bench) turns(rounds int, sides ...side) []sample {
	all := make([][]sample, len(sides))
	for range rounds {
		for i, s := range sides {
			all[i] = append(all[i], b.time(s))
		}
	}
	summary := make([]sample, len(sides))
	for i, samples := range all {
		summary[i] = summarise(samples)
	}
	return summary
}

func summarise(samples []sample) sample {
	of := func(field func(sample) time.Duration) time.Duration {
		values := make([]time.Duration, len(samples))
		for j, s := range samples {
			values[j] = field(s)
		}
		return median(values)
	}
	return sample{
		wall:    of(func(s sample) time.Duration { return s.wall }),
		cpu:     of(func(s sample) time.Duration { return s.cpu }),
		toStamp: of(func(s sample) time.Duration { return s.toStamp }),
		peak:    slices.MaxFunc(samples, func(a, b sample) int { return cmp.Compare(a.peak, b.peak) }).peak,
		written: slices.MaxFunc(samples, func(a, b sample) int { return cmp.Compare(a.written, b.written) }).written,
	}
}

func median(values []time.Duration) time.Duration {
	return slices.Sorted(slices.Values(values))[len(values)/2]
}

// time works in a new directory each time, and leaves it: see spread.
func (b *bench) time(s side) sample {
	work := must(os.MkdirTemp(b.dir, "work-"))
	b.sh(b.dir, "cp -a "+s.host+"/. "+work)
	result := b.timeIn(work, s.script)
	b.sh(work, s.proof)
	b.sh(work, "find . -type f -size +2M -delete") // for the room
	return result
}

// timeIn times a script in place.
func (b *bench) timeIn(dir, script string) (result sample) {
	b.sh(b.dir, "echo 0 >stamp; sync -f .") // or the first fsync of the timed process would pay for what came before
	b.sh(dir, b.dir+"/bin/measure", b.dir+"/figures", script)
	var start, stamp int64
	must(fmt.Sscan(b.sh(b.dir, "cat figures stamp"),
		&start, &result.wall, &result.cpu, &result.peak, &result.written, &stamp))
	result.toStamp = time.Duration(stamp - start)
	return result
}

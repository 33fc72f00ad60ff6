package main

import (
	"fmt"
	"log"
	"net"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"syscall"
	"time"

	"pullgate/test/fakebot"
)

func (b *bench) listener() {
	r, bot := b.history(tiny), fakebot.New(nil)
	socket := must(net.Listen("tcp", "127.0.0.1:0"))
	defer bot.Serve(socket)()
	host := b.applied(r, r.tip, "[limits]\nquestions_per_day = 100\n")
	listen := b.startListener(host, "http://"+socket.Addr().String())
	defer func() {
		check(listen.Process.Signal(syscall.SIGTERM))
		check(listen.Wait())
	}()

	var questions, taps []time.Duration
	for _, sha := range slices.Backward(b.more(r, min(3*b.rounds, 50))) {
		r.point(sha)
		until(bot.Polling)
		var question fakebot.Message
		start := time.Now()
		b.sh(host, "pg run")
		until(func() bool {
			for _, question = range bot.Questions() {
				if strings.Contains(question.Text, sha) {
					return true
				}
			}
			return false
		})
		questions = append(questions, time.Since(start))

		// A person takes longer than this, and the listener paces its messages.
		time.Sleep(time.Second)
		start = time.Now()
		bot.Tap(question, "Apply")
		until(func() bool { return len(must(filepath.Glob(host+"/spool/web/inbox/[^.]*"))) > 0 })
		taps = append(taps, time.Since(start))
		b.sh(host, "pg apply")
		until(func() bool { return len(must(filepath.Glob(host+"/spool/web/outbox/[^.]*"))) == 0 })
	}
	latency := func(what string, all []time.Duration, target time.Duration) {
		b.figure(what, fmt.Sprintf("%s (slowest %s)", millis(median(all)), millis(slices.Max(all))), millis(target), slices.Max(all) <= target)
	}
	latency("from the start of `run` to the question in the chat", questions, time.Second)
	latency("from a tap to its file in the inbox", taps, 200*time.Millisecond)

	until(bot.Polling)
	_, line, _ := strings.Cut(string(must(os.ReadFile(fmt.Sprintf("/proc/%d/status", listen.Process.Pid)))), "VmHWM:")
	var peak int64
	must(fmt.Sscan(line, &peak))
	b.figure(fmt.Sprintf("peak memory of the listener, idle after %d questions", len(taps)), megabytes(peak<<10), "20 MB", peak<<10 < 20*mb)
}

func (b *bench) startListener(host, apiURL string) *exec.Cmd {
	check(os.WriteFile(host+"/etc/token", []byte(fakebot.Token), 0o600))
	check(os.WriteFile(host+"/etc/listener.toml", fmt.Appendf(nil, `token_file = "%[1]s/etc/token"
owner_id = %[2]d
chat_id = %[2]d
instances = ["web"]
spool_dir = "%[1]s/spool"
state_file = "%[1]s/listener/state.json"
api_url = %[3]q
`, host, int64(fakebot.Owner), apiURL), 0o644))
	b.sh(host, "mkdir -m 700 listener; chown "+b.listenerUser.Uid+" listener etc/token")
	cmd := b.command(host, "exec pullgate listen --config "+host+"/etc/listener.toml")
	if os.Geteuid() == 0 {
		cmd.SysProcAttr = &syscall.SysProcAttr{Credential: &syscall.Credential{
			Uid: uint32(must(strconv.Atoi(b.listenerUser.Uid))), Gid: uint32(must(strconv.Atoi(b.listenerUser.Gid)))}}
	}
	check(cmd.Start())
	return cmd
}

func until(done func() bool) {
	for limit := time.Now().Add(time.Minute); !done(); time.Sleep(500 * time.Microsecond) {
		if time.Now().After(limit) {
			log.Panic("the listener does not answer")
		}
	}
}

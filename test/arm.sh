#!/bin/bash
# Runs the demos and the unit tests of the arm builds under qemu-user.
#
#   test/arm.sh [arm64] [armv7]      (default: both)
#
# pullgate starts copies of itself, so the kernel must know of qemu. It learns
# that in a user namespace (Linux 6.7 or later), which leaves the machine as it was.
# qemu cannot make namespaces, so the sandbox's tests of those are skipped.
set -euo pipefail
cd "$(dirname "$0")/.."
[ $# -gt 0 ] || set -- arm64 armv7
qemu=${XDG_CACHE_HOME:-$HOME/.cache}/pullgate/qemu

# Debian 12's qemu cannot make a subreaper, which a check needs. Debian 13's is static.
fetch_qemu() (
	mkdir -p "$qemu/apt/lists/partial" && cd "$qemu/apt"
	apt-get indextargets --format 'deb $(REPO_URI) trixie main' "Label: Debian" "Created-By: Packages" | sort -u >sources.list
	apt=(apt-get -qq -o "Dir::Etc::sourcelist=$PWD/sources.list" -o Dir::Etc::sourceparts=- -o "Dir::State::lists=$PWD/lists" -o "Dir::Cache=$PWD" -o APT::Sandbox::User=root)
	"${apt[@]}" update && "${apt[@]}" download qemu-user
	dpkg-deb -x qemu-user_*.deb "$qemu" && rm -r "$qemu/apt"
)

if [ "$1" != --inside ]; then
	if [ "$(id -u)" != 0 ]; then
		echo "test/arm.sh: these tests change user" >&2
		echo "  fix: run it as root" >&2
		exit 1
	fi
	[ -d "$qemu/usr" ] || fetch_qemu
	# Only a process outside can give the namespace every user.
	unshare --user --mount sh -c 'until grep -q . /proc/self/uid_map; do sleep 0.1; done; exec "$@"' sh test/arm.sh --inside "$@" &
	while [ "/proc/$!/ns/user" -ef /proc/self/ns/user ]; do sleep 0.1; done
	for map in gid_map uid_map; do echo 0 0 4294967295 >"/proc/$!/$map"; done
	wait $!
	exit
fi
shift

mount -t binfmt_misc binfmt_misc /proc/sys/fs/binfmt_misc
for machine in aarch64 arm; do
	sed "s,:/usr,:$qemu/usr," "$qemu/usr/share/qemu/binfmt.d/qemu-$machine.conf" >/proc/sys/fs/binfmt_misc/register
done

# qemu reaches /proc/self/exe by its path, which other users must be able to follow.
readable='sh -c "chmod a+x ${0%/*/*} && exec $0 $@"'
status=0
export CGO_ENABLED=0 GOARM=7 PULLGATE_TEST_STRICT=
for arch; do
	export GOARCH=${arch%v7}
	echo "== ${SECONDS}s: $arch"
	go run -exec env ./cmd/pullgate demo --yes | tail -n 3
	go run -exec env ./cmd/pullgate demo --yes --fleet | tail -n 3
	go test -count=1 -exec "$readable" -timeout 60m ./cmd/... ./internal/... ./test/sim/frozen || status=1
	go test -count=1 -exec env -timeout 60m ./test/sim -run SchedulesKeep -schedules 100 || status=1
done
exit $status

#!/bin/bash
# Runs the tests that need real programs and root: OpenSSH, git, gpg, cosign,
# and systemd in a throw-away Debian root. Arguments go to "go test".
# With --install it only installs what is missing.
set -euo pipefail
cd "$(dirname "$0")/.."

if [ "$(id -u)" != 0 ]; then
	echo "test/e2e.sh: these tests change user and boot a container" >&2
	echo "  fix: run it as root" >&2
	exit 1
fi

missing=()
for package in git openssh-server openssh-client gnupg strace mmdebstrap systemd-container procps; do
	[ "$(dpkg-query -Wf '${db:Status-Status}' "$package" 2>/dev/null)" = installed ] || missing+=("$package")
done
if [ ${#missing[@]} -gt 0 ]; then
	apt-get update -qq
	DEBIAN_FRONTEND=noninteractive apt-get install -y -qq --no-install-recommends "${missing[@]}" >/dev/null
fi

# from_conda PROGRAM PACKAGE is for what Debian 12 lacks.
from_conda() {
	local dir=${XDG_CACHE_HOME:-$HOME/.cache}/pullgate/$1
	PATH=$PATH:$dir/bin
	command -v "$1" >/dev/null && return
	if ! command -v micromamba >/dev/null; then
		echo "test/e2e.sh: $1 is missing" >&2
		echo "  fix: put it on PATH, or install micromamba, which then fetches it" >&2
		exit 1
	fi
	micromamba create -y -q -p "$dir" -c conda-forge "$2"
}
from_conda cosign cosign
from_conda sops go-sops
from_conda gitea gitea

[ "${1:-}" = --install ] && exit
# The cache does not see what a test builds or starts, so it could pass a stale result.
go test -count=1 -tags e2e -run E2E -timeout 14m "${@:-./...}"

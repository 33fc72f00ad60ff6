#!/bin/bash
# Runs the tests that do not fit into .ci/run. It takes hours, and needs root on
# Debian and the project's git history. Name parts to run only those.
#
#   test/long.sh [upgrade] [debian13] [knockouts] [power] [arm] [fleet] [schedules]
set -euo pipefail
cd "$(dirname "$0")/.."
[ $# -gt 0 ] || set -- upgrade debian13 knockouts power arm fleet schedules

for part; do
	echo "== ${SECONDS}s: $part"
	case $part in
	upgrade) test/e2e.sh ./test/hosttest -run UpgradeFromTheFirstRelease ;;
	debian13) PULLGATE_TEST_DEBIAN=trixie test/e2e.sh ./test/hosttest ./test/examples -timeout 0 ;;
	knockouts) go test -count=1 -timeout 0 ./test/sim/knockout -knockouts ;;
	power) test/e2e.sh ./test/e2e -run PowerCut -timeout 0 -cuts 1 ;;
	arm) test/arm.sh ;;
	fleet) go test -count=1 -timeout 0 ./test/sim/fleetsim -run SchedulesKeep -schedules 2000 ;;
	schedules) go test -count=1 -timeout 0 ./test/sim -run SchedulesKeep -schedules 1000000 ;;
	*) echo "test/long.sh: there is no part $part; see the top of this script" >&2 && exit 2 ;;
	esac
done
echo "== ${SECONDS}s: passed"

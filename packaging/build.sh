#!/bin/sh
# Builds an archive, a .deb and an .rpm for each architecture, and SHA256SUMS.
#
#   packaging/build.sh [amd64] [arm64] [armv7]      (default: all three)
#
# The same source, version, time and Go release give the same bytes.
#   VERSION            default: from the last v* tag, or else from the commit
#   SOURCE_DATE_EPOCH  default: the time of the commit
#   OUT                default: dist, in the source tree
set -eu
umask 022
export LC_ALL=C TZ=UTC

nfpm_version=v2.48.0

src=$(cd "$(dirname "$0")/.." && pwd)
[ $# -gt 0 ] || set -- amd64 arm64 armv7
for arch; do
	case $arch in
	amd64 | arm64 | armv7) ;;
	*) echo "build.sh: unknown architecture $arch; choose from amd64, arm64 and armv7" >&2 && exit 2 ;;
	esac
done

if [ -z "${VERSION:-}" ]; then
	described=$(git -C "$src" describe --tags --match 'v[0-9]*' --always --dirty)
	case $described in
	# dpkg and rpm sort 1.0.0~rc1 before 1.0.0, and 1.0.0+3+gabc after it.
	v*) VERSION=$(echo "${described#v}" | sed -E 's/-dirty$/+dirty/; s/-([0-9]+)-(g[0-9a-f]+)(\+dirty)?$/+\1+\2\3/; s/^([0-9.]+)-/\1~/; s/-/./g') ;;
	*) VERSION=0.0.0+$(git -C "$src" rev-list --count HEAD)+g$(echo "$described" | tr - +) ;;
	esac
fi
if ! echo "$VERSION" | grep -Eqx '[0-9][0-9A-Za-z.+~]*'; then
	echo "build.sh: VERSION=$VERSION must start with a digit and hold only letters, digits and . + ~" >&2
	exit 2
fi
SOURCE_DATE_EPOCH=${SOURCE_DATE_EPOCH:-$(git -C "$src" log -1 --format=%ct)}
export VERSION SOURCE_DATE_EPOCH

tools=${XDG_CACHE_HOME:-$HOME/.cache}/pullgate/nfpm-$nfpm_version
[ -x "$tools/nfpm" ] || CGO_ENABLED=0 GOBIN=$tools go install -trimpath -ldflags "-s -w" "github.com/goreleaser/nfpm/v2/cmd/nfpm@$nfpm_version"

mkdir -p "${OUT:=$src/dist}"
out=$(cd "$OUT" && pwd)
work=$(mktemp -d)
trap 'rm -rf "$work"' EXIT

# package FORMAT ARCH packs what is in $stage.
package() (
	cd "$stage"
	ARCH=$2 "$tools/nfpm" package --config "$src/packaging/nfpm.yaml" --packager "$1" \
		--target "$out/pullgate_${VERSION}_$2.$1" >/dev/null
)

for arch; do
	case $arch in
	amd64) goarch=amd64 debarch=amd64 rpmarch=x86_64 ;;
	arm64) goarch=arm64 debarch=arm64 rpmarch=aarch64 ;;
	armv7) goarch=arm debarch=armhf rpmarch=armv7hl ;;
	esac
	name=pullgate_${VERSION}_linux_$arch
	stage=$work/$name
	mkdir -p "$stage/systemd"

	CGO_ENABLED=0 GOOS=linux GOARCH=$goarch GOARM=7 GOAMD64=v1 GOARM64=v8.0 GOFLAGS=-trimpath \
		go -C "$src" build -buildvcs=false -ldflags "-s -w -X main.version=$VERSION" -o "$stage/pullgate" ./cmd/pullgate
	install -m 644 "$src"/systemd/pullgate-* "$src"/systemd/*.conf "$stage/systemd"
	install -m 644 "$src/packaging/pullgate.8" "$stage"
	tar -C "$work" -cf "$work/archive" --format=ustar --sort=name --mtime="@$SOURCE_DATE_EPOCH" \
		--owner=0 --group=0 --numeric-owner "$name"
	gzip -n <"$work/archive" >"$out/$name.tar.gz"

	gzip -9n "$stage/pullgate.8"
	cp -R "$src/packaging/scripts" "$stage"
	package deb "$debarch"
	package rpm "$rpmarch"
done

cd "$out"
sha256sum "pullgate_${VERSION}_"* >SHA256SUMS
cat SHA256SUMS

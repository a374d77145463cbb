#!/bin/sh
# On Debian or Ubuntu, install what Qt needs and any further packages named as arguments.
set -eu
command -v apt-get >/dev/null || exit 0

missing=
for package in libgl1 libgl1-mesa-dri libegl1 libdbus-1-3 libfontconfig1 fonts-dejavu-core \
    libglib2.0-bin libxkbcommon-x11-0 libxcb-cursor0 libxcb-icccm4 libxcb-keysyms1 \
    libxcb-shape0 libxcb-xinerama0 "$@"; do
    dpkg-query -W -f '${Status}' "$package" 2>/dev/null | grep -q 'ok installed' ||
        missing="$missing $package"
done
[ -n "$missing" ] || exit 0

echo "Installing system packages with apt-get:$missing"
as_root=
[ "$(id -u)" = 0 ] || as_root=sudo
$as_root apt-get update -qq
# shellcheck disable=SC2086
$as_root env DEBIAN_FRONTEND=noninteractive apt-get install -y -qq --no-install-recommends $missing

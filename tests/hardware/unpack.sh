#!/usr/bin/env bash
# unpack.sh PACKAGES FOLDER: three other places for the code to run in. The last needs root.
set -euo pipefail
repo=$(realpath "$(dirname "$0")/../..")
. "$repo/firmware/package/fetch.sh"
packages=$(realpath "$1")
mkdir -p "$2"
cd "$2"

# The arm64 package, with the libraries that it declares and no others
depends() { dpkg-deb -f "$1" Depends | sed 's/([^)]*)//g; s/passwd//; s/,//g'; }
fetch arm64 arm $(depends "$packages"/edgewarden_*_arm64.deb)
dpkg -x "$packages"/edgewarden_*_arm64.deb package
mv package/usr/lib/edgewarden arm/usr/lib/
mkdir -p arm/proc
# QEMU 7.2 shows the host's, on which LiteRT crashes.
printf 'processor\t: 0\nFeatures\t: fp asimd\nCPU implementer\t: 0x41\nCPU architecture: 8\nCPU variant\t: 0x0\nCPU part\t: 0xd08\nCPU revision\t: 3\n\n' > arm/proc/cpuinfo
cat > on-arm <<'RUN'
#!/bin/sh
root=$(dirname "$(realpath "$0")")/arm
exec qemu-aarch64 -L "$root" -cpu cortex-a72 "$root/usr/lib/edgewarden/bin/python3" -IB -m edgewarden "$@"
RUN
chmod +x on-arm

# What setup.cfg installs on 32-bit Arm
"$repo/.venv/bin/python" -m venv old-runtime
sed -n '/^install_requires/,/^$/{/^ *[a-z].*[>=]=/p}' "$repo/setup.cfg" | grep -v '!= "armv7l"' | sed 's/;.*//' > old.txt
old-runtime/bin/pip install -q -r old.txt
old-runtime/bin/pip install -q --no-deps -e "$repo"

# A small Debian with no Python and no compiler
. /etc/os-release
mmdebstrap --quiet --variant=essential --include="systemd,udev,passwd,$(depends "$packages"/edgewarden_*_amd64.deb | xargs | tr ' ' ,)" \
  "$VERSION_CODENAME" debian
rm -rf apt-* package old.txt

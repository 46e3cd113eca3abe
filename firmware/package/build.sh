#!/usr/bin/env bash
# build.sh arm64|amd64 FOLDER: writes FOLDER/edgewarden_VERSION_ARCHITECTURE.deb. Runs on Debian, without root.
#
# The package brings this Debian release's own Python, so that one file serves boards whose Pythons differ,
# and an upgrade of the board's cannot break a device.
set -euo pipefail
umask 022
architecture=$1
case $architecture in
  arm64) machine=aarch64 ;;
  amd64) machine=x86_64 ;;
  *) echo "build.sh: the architecture is arm64 or amd64" >&2 && exit 2 ;;
esac
mkdir -p "$2"
out=$(realpath "$2")
here=$(dirname "$(realpath "$0")")
repo=$(realpath "$here/../..")
pip=("${PIP:-$repo/.venv/bin/pip}" -q --disable-pip-version-check)
version=$(sed -n 's/^version = //p' "$repo/setup.cfg")
python=$(basename "$(realpath /usr/bin/python3)")
scratch=$(mktemp -d)
trap 'rm -rf "$scratch"' EXIT
cd "$scratch"
prefix=root/usr/lib/edgewarden
site=$prefix/lib/python3/dist-packages
# shellcheck source=fetch.sh
. "$here/fetch.sh"

add_python() {
  fetch "$architecture" debian "$python-minimal" "lib$python"-{minimal,stdlib,dev} libasound2-dev \
    "$(apt-cache depends libasound2-dev | awk '/Depends: libasound2/ {print $2; exit}')"
  install -D "debian/usr/bin/$python" $prefix/bin/python3
  install -Dm644 "debian/usr/share/doc/$python-minimal/copyright" root/usr/share/doc/edgewarden/copyright.python
  mkdir -p $site
  cp -r "debian/usr/lib/$python" $prefix/lib/
  # What would need libraries that a small system lacks, or points out of the package
  rm -rf "$prefix/lib/$python"/{config-*,test,sitecustomize.py,lib-dynload/{_crypt,_curses,_dbm,nis,readline}*}
}

add_wheels() {
  mkdir source
  cp -r "$repo"/{setup.cfg,pyproject.toml,README.md,edgewarden,quantize,training,edge_app,firmware,hw} source
  "${pip[@]}" wheel --no-deps -w . ./source
  local platforms=(--platform "manylinux2014_$machine")
  for glibc in {17..34}; do platforms+=(--platform "manylinux_2_${glibc}_$machine"); done
  # Picamera2 comes from the board, whose own simplejpeg does not work with NumPy 2.
  "${pip[@]}" install --root-user-action ignore --no-warn-conflicts --no-compile --target $site --only-binary :all: \
    --python-version "${python#python}" "${platforms[@]}" ./edgewarden-*.whl "$(requirement gpiod)" simplejpeg
  echo /usr/lib/python3/dist-packages > $site/board.pth
  rm -rf $site/bin $site/edgewarden-*/direct_url.json
}

requirement() { grep -io "$1[>=].*" "$repo/setup.cfg"; }

add_alsaaudio() {  # it has no wheels
  "${pip[@]}" download --no-deps --no-binary pyalsaaudio "$(requirement pyalsaaudio)"
  tar -xf pyalsaaudio-*.tar.gz --one-top-level=alsa --strip-components 1
  "$machine-linux-gnu-gcc" -shared -fPIC -O2 -s -w -I"debian/usr/include/$python" -Idebian/usr/include \
    "$(find alsa -name alsaaudio.c)" -L"debian/usr/lib/$machine-linux-gnu" -lasound -o $site/alsaaudio.so
  install -Dm644 alsa/LICENSE root/usr/share/doc/edgewarden/copyright.pyalsaaudio
}

add_header_drivers() {
  fetch arm64 pi python3-rpi.gpio rpi.gpio-common
  cp -r pi/usr/lib/python3/dist-packages/RPi* $site/
  install -Dm644 pi/usr/share/doc/rpi.gpio-common/copyright root/usr/share/doc/edgewarden/copyright.rpi-gpio
  "${pip[@]}" install --root-user-action ignore --no-compile --no-deps --target jetson "$(requirement Jetson.GPIO)"
  cp -r jetson/[Jj]etson* $site/
}

add_service() {
  install -D "$here/edgewarden" root/usr/bin/edgewarden
  install -Dm644 -t root/lib/systemd/system "$here/edgewarden.service"
  install -Dm644 -t root/lib/udev/rules.d "$here/60-edgewarden.rules"
  install -Dm644 -t root/usr/share/edgewarden "$here/device.toml"
  install -D -t root/DEBIAN "$here"/{postinst,prerm,postrm}
  sed -e "s/@VERSION@/$version/; s/@ARCHITECTURE@/$architecture/; s/@SIZE_KIB@/$(du -sk root | cut -f1)/" \
    -e "s/@LIBC@/$(apt-cache show "$python-minimal" | grep -om1 'libc6 ([^)]*)')/" "$here/control" > root/DEBIAN/control
}

add_python
add_wheels
add_alsaaudio
if [ "$architecture" = arm64 ]; then add_header_drivers; fi
# A read-only board cannot keep what it compiles.
/usr/bin/python3 -m compileall -q -j0 --invalidation-mode unchecked-hash -s root -p / $prefix/lib
add_service
chmod -R go-w,a+rX root
dpkg-deb --root-owner-group -Zzstd -z12 --build root "$out/edgewarden_${version}_$architecture.deb"

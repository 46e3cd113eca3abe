#!/usr/bin/env bash
# Builds the two emulated machines in the folder $1, from this system's Debian packages.
# gpio-sim and the kernels are GPL, so they are fetched here and never committed.
set -euo pipefail
. "$(dirname "$0")/../../firmware/package/fetch.sh"
mkdir -p "$1"
cd "$1"
out=$PWD

pack() { (cd "$1" && find . | cpio --quiet -o -H newc) > "$2"; }

build_pc() {
  fetch amd64 pc linux-image-amd64
  local version headers
  version=$(ls pc/lib/modules)
  headers=linux-headers-$version
  fetch amd64 source linux-source
  (cd apt-amd64/archives && apt-get "${apt_options[@]}" download "$headers" "${headers%-amd64}-common" \
    "$(apt-cache "${apt_options[@]}" depends "$headers" | awk '/Depends: linux-kbuild/ {print $2}')")
  fetch amd64 source
  sed -i "s|/usr/src/|$out/source/usr/src/|" "source/usr/src/$headers/Makefile"
  # Debian builds neither gpio-sim nor the simulated interrupts that it needs.
  mkdir -p module
  tar -xf source/usr/src/linux-source-*.tar.xz -C module --wildcards --transform 's|.*/||' \
    '*/drivers/gpio/gpio-sim.c' '*/drivers/gpio/gpiolib.h' '*/kernel/irq/irq_sim.c'
  sed -i -E 's/irq_to_desc\(([a-z]+)\)/irq_data_to_desc(irq_get_irq_data(\1))/' module/irq_sim.c
  printf 'obj-m := gpiosim.o\ngpiosim-y := gpio-sim.o irq_sim.o\n' > module/Kbuild
  make -s -C "source/usr/src/$headers" M="$out/module" CONFIG_DEBUG_INFO_BTF_MODULES= modules
  cp module/gpiosim.ko "pc/lib/modules/$version/kernel/"
  /sbin/depmod -b pc "$version"

  fetch amd64 pc-root busybox-static
  mkdir -p pc-root/modules pc-root/host
  /sbin/modprobe -d pc -S "$version" -a --show-depends virtio_pci 9pnet_virtio 9p gpiosim snd-aloop vivid |
    awk '!seen[$2]++ {print $2}' | nl -nrz -w2 | while read -r order path; do
    cp "$path" "pc-root/modules/$order.ko"
  done
  cat > pc-root/init <<'INIT'
#!/bin/busybox sh
/bin/busybox --install -s /bin
for module in /modules/*; do insmod "$module"; done
mount -t 9p -o trans=virtio,ro,msize=512000,cache=loose host /host
if [ -n "$system" ]; then  # a folder with a whole system, whose systemd takes over
  mkdir /system && mount -o bind "/host$system" /system && exec switch_root /system /lib/systemd/systemd
fi
mount -t proc proc /host/proc
mount -t sysfs sys /host/sys
mount -t configfs config /host/sys/kernel/config
mount -t devtmpfs dev /host/dev
mount -t tmpfs run /host/run
mkdir /host/run/small
mount -t tmpfs -o size=24m small /host/run/small
ip link set lo up
chroot /host /bin/sh "$script"
echo "script ended with $?"
poweroff -f
INIT
  chmod +x pc-root/init
  pack pc-root pc.cpio
  mv pc/boot/vmlinuz-* pc.kernel
}

build_pi() {
  fetch arm64 pi linux-image-arm64
  mv pi/boot/vmlinuz-* pi.kernel
  mv "$(find pi -name bcm2837-rpi-3-b.dtb)" pi.dtb
  apt-get "${apt_options[@]}" install -y --download-only --no-install-recommends python3-rpi.gpio busybox-static
  fetch arm64 pi-root
  rm -rf pi-root/usr/share
  pack pi-root pi.cpio
}

build_pc
build_pi
rm -rf apt-* pc pc-root pi pi-root source module

#!/usr/bin/env bash
# Installs the last commit as users do, outside the checkout, and runs it. Takes about ten minutes.
set -euo pipefail
repo=$(git rev-parse --show-toplevel)
scratch=$(mktemp -d)
trap 'rm -rf "$scratch"' EXIT
cd "$scratch"
export XDG_CACHE_HOME=$scratch/cache PIP_CACHE_DIR=${PIP_CACHE_DIR:-$HOME/.cache/pip}

"$repo/.venv/bin/pip" wheel -q --no-deps -w . "git+file://localhost$repo"
wheel=$(echo "$scratch"/edgewarden-*.whl)

install() {  # environment, requirement
  echo "== $2"
  "${PYTHON:-python3}" -m venv "$1"
  "$1/bin/pip" install -q "$2"
}

device_commands() {  # environment
  local ew=$1/bin/edgewarden
  if "$1/bin/pip" show -q tensorflow 2>/dev/null; then echo "TensorFlow is in $1" && exit 1; fi
  "$ew" inspect "$model"
  "$ew" bench "$model" --steps 200
  "$ew" replay "$model" data/stream.wav | grep ALARM
  "$ew" flash "$model" --config device.toml
  "$ew" run --config device.toml | grep ALARM
}

install wheel-train "$wheel[train]"
wheel-train/bin/edgewarden demo | grep 'MQTT event.*ALARM'
install git-train "edgewarden[train] @ git+file://localhost$repo"
git-train/bin/edgewarden demo | grep 'MQTT event.*ALARM'

git-train/bin/edgewarden simulate scalpel --out data --seed 1
model=$(echo "$XDG_CACHE_HOME"/edgewarden/demo-scalpel-*/model.ewb)
cat >device.toml <<TOML
device = "test"
state_dir = "state"
trusted_keys = ["$(dirname "$model")/demo.pub"]
monitor = [{ name = "scalpel", source = "file:data/stream.wav" }]
TOML
install wheel-device "$wheel[device]"
device_commands wheel-device
install git-bare "edgewarden @ git+file://localhost$repo"
device_commands git-bare
echo "All four installs work."

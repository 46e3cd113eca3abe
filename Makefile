PYTHON ?= python3
BIN := .venv/bin
SUDO := $(if $(filter 0,$(shell id -u)),,sudo)
APT_INSTALL := $(SUDO) apt-get update -qq && $(SUDO) env DEBIAN_FRONTEND=noninteractive apt-get install -y -qq
# A real broker and its clients; a browser; video encoders; a compiler and the headers that pyalsaaudio is built with
TEST_PACKAGES := mosquitto mosquitto-clients chromium chromium-driver ffmpeg openssl gcc libc6-dev python3-dev libasound2-dev

# Emulators, and what builds gpio-sim and an initramfs
HARDWARE_PACKAGES := qemu-system-x86 qemu-system-arm qemu-user mmdebstrap gcc libelf1 kmod cpio xz-utils
# pyalsaaudio has no wheels
BUILD_PACKAGES := python3 python3-dev libasound2-dev gcc libc6-dev $(if $(filter aarch64,$(shell uname -m)),\
	gcc-x86-64-linux-gnu libc6-dev-amd64-cross,gcc-aarch64-linux-gnu libc6-dev-arm64-cross)
SOURCES := setup.cfg $(shell find edgewarden edge_app firmware hw -type f -not -name '*.pyc')

BENCH := $(addprefix build/bench/,scalpel boiler conveyor rivets)

.PHONY: demo docs bench packages test test-quick test-hardware test-install test-packages hardware-packages build-packages

demo: .venv/has-train
	$(BIN)/edgewarden demo

bench: .venv/has-bench $(BENCH:%=%/model.ewb)
	OPENBLAS_NUM_THREADS=1 $(BIN)/python -m benchmarks.speed.steps $(BENCH) 2>build/bench/speed.log \
		|| { tail build/bench/speed.log; false; }
	$(BIN)/python -m benchmarks.speed.footprint build/bench/scalpel build/bench/boiler

# The default networks, trained briefly: a step takes as long either way.
build/bench/conveyor/model.ewb: BRIEFLY := --set epoch_size=800
build/bench/rivets/model.ewb: BRIEFLY := --set rbm_epochs=3 --set pso_rounds=20
build/bench/scalpel/model.ewb build/bench/boiler/model.ewb: BRIEFLY := --set onsets=30
build/bench/%/model.ewb: | .venv/has-bench
	rm -rf $(@D)
	$(BIN)/edgewarden simulate $* --out $(@D)/data
	$(BIN)/edgewarden train $* $(@D)/data --out $(@D)/run --set epochs=3 $(BRIEFLY)
	$(BIN)/edgewarden quantize $(@D)/run --out $@

docs: .venv/has-all
	$(BIN)/python -m docs.generate

packages: dist/built

test: .venv/has-all
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports --no-cache
	$(BIN)/pytest -n 2 --dist loadgroup --ignore tests/hardware

test-quick: .venv/has-all
	$(BIN)/pytest -n 2 tests/unit

test-hardware: .venv/has-all build/hardware/built build/packaged/built
	$(SUDO) $(BIN)/pytest tests/hardware -n 2 --dist loadgroup --timeout 1500

test-install: .venv/has-all
	PYTHON=$(PYTHON) bash tests/install.sh

test-packages: PACKAGES := $(TEST_PACKAGES)
hardware-packages: PACKAGES := $(HARDWARE_PACKAGES)
build-packages: PACKAGES := $(BUILD_PACKAGES)
test-packages hardware-packages build-packages:
	@test "$$(dpkg-query -W -f '$${db:Status-Status}\n' $(PACKAGES) 2>&1 | sort -u)" = installed \
		|| { $(APT_INSTALL) $(PACKAGES); }

build/hardware/built: tests/hardware/build.sh | hardware-packages
	rm -rf $(@D)
	bash $< $(@D)
	@touch $@

dist/built: $(SOURCES) | $(BIN)/pip build-packages
	rm -f dist/edgewarden_*.deb
	bash firmware/package/build.sh arm64 dist
	bash firmware/package/build.sh amd64 dist
	@touch $@

build/packaged/built: tests/hardware/unpack.sh dist/built | hardware-packages
	$(SUDO) rm -rf $(@D)
	$(SUDO) bash $< dist $(@D)
	@$(SUDO) touch $@

# Debian ships Python without the part of venv that brings pip.
$(BIN)/pip:
	@$(PYTHON) -c 'import ensurepip' 2>/dev/null || { $(APT_INSTALL) python3-venv; }
	$(PYTHON) -m venv .venv

.venv/has-train: setup.cfg | $(BIN)/pip
	$(BIN)/pip install -q -e '.[train]'
	@touch $@

.venv/has-bench: setup.cfg | .venv/has-all
	$(BIN)/pip install -q -e '.[bench]'
	@touch $@

.venv/has-all: setup.cfg | $(BIN)/pip test-packages
	$(BIN)/pip install -q -e '.[train,device,test]'
	@touch $@ .venv/has-train

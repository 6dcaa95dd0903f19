PYTHON ?= python3
VENV := .venv
export VIRTUAL_ENV := $(abspath $(VENV))
export PATH := $(VIRTUAL_ENV)/bin:$(PATH)
unexport CONDA_PREFIX
# `make test LOCK=` in a new checkout tries the newest versions instead.
LOCK ?= constraints.txt
export PIP_CONSTRAINT := $(abspath $(LOCK))
BIN := $(VENV)/bin
ARM_RUST := $(abspath target/arm-rust)
RUST := Cargo.toml Cargo.lock $(shell find rust -type f)

.PHONY: demo test test-rust test-python test-arm lint lint-rust lint-python docs bench wheel check-wheel lock

demo: $(VENV)/built
	$(BIN)/wakeful demo

test: test-rust test-python

# In the test profile the kernels take several times as long to compile. Naming the bindings too
# gives the features of the extension, so that the two builds share the core.
test-rust:
	cargo test --release --locked -p wakeful-core -p wakeful-bindings

test-python: $(VENV)/built $(VENV)/group-test
	$(BIN)/python -m compileall -q python  # many tests start the command, which may not write bytecode
	$(BIN)/pytest -q -n 2

# The core's tests on NEON, under emulation. This needs micromamba and, by Debian's names,
# qemu-user, gcc-aarch64-linux-gnu and libc6-dev-arm64-cross.
test-arm: export CARGO_TARGET_AARCH64_UNKNOWN_LINUX_GNU_LINKER := aarch64-linux-gnu-gcc
test-arm: export CARGO_TARGET_AARCH64_UNKNOWN_LINUX_GNU_RUNNER := qemu-aarch64 -L /usr/aarch64-linux-gnu
test-arm: | $(ARM_RUST)/bin/cargo
	PATH="$(ARM_RUST)/bin:$$PATH" cargo test --release --locked -p wakeful-core \
		--target aarch64-unknown-linux-gnu --target-dir target/arm

# Both are pinned: left free, the solver pairs a new compiler with an old standard library.
$(ARM_RUST)/bin/cargo:
	micromamba create -y -q -p $(ARM_RUST) -c conda-forge \
		rust=1.94 rust-std-aarch64-unknown-linux-gnu=1.94

lint: lint-rust lint-python

lint-rust:
	cargo fmt --all --check
	cargo fmt --check --manifest-path fuzz/Cargo.toml
	cargo clippy --locked --workspace --all-targets -- -D warnings
	cp Cargo.lock fuzz/  # the same versions, which are then compiled already
	cargo clippy --manifest-path fuzz/Cargo.toml --no-default-features --target-dir target -- -D warnings

lint-python: $(VENV)/built $(VENV)/group-lint $(VENV)/group-test
	$(BIN)/ruff check
	$(BIN)/ruff format --check
	$(BIN)/lint-imports --no-cache
	$(BIN)/mypy
	$(BIN)/python -m mypy.stubtest wakeful._core

docs: $(VENV)/built $(VENV)/group-docs
	NO_MKDOCS_2_WARNING=1 $(BIN)/mkdocs build --strict --quiet

# `make bench PARTS="graphs rates"` runs only those.
bench: $(VENV)/built $(VENV)/group-bench
	$(BIN)/python benches/compare/speed.py $(PARTS)
	$(if $(PARTS),,$(BIN)/python benches/compare/accuracy.py)
	$(if $(PARTS),,$(BIN)/python benches/compare/unseen.py)
	$(if $(PARTS),,$(BIN)/python benches/compare/uncertainty.py)
	$(if $(PARTS),,$(BIN)/python benches/compare/seasons.py)
	$(if $(PARTS),,$(BIN)/python benches/compare/evidence.py)
	$(if $(PARTS),,$(BIN)/python benches/compare/set_sizes.py)
	$(if $(PARTS),,$(BIN)/python benches/compare/text_sets.py)
	$(if $(PARTS),,$(BIN)/python benches/compare/planning.py)

# zig links against an old glibc, which gives a manylinux wheel without a container.
# With `PORTABLE=` the wheel is for this machine, and reuses the build in .venv.
PORTABLE ?= --strip $(if $(filter Linux,$(shell uname)),--zig --compatibility manylinux_2_17)
wheel: $(VENV)/group-build $(if $(PORTABLE),$(VENV)/group-wheel,$(VENV)/built)
	rm -rf dist
	$(BIN)/maturin build --release --locked --out dist $(PORTABLE)
	$(BIN)/maturin sdist --out dist

check-wheel: wheel
	set -e; folder=$$(mktemp -d); trap 'rm -rf "$$folder"' EXIT; \
	$(PYTHON) -m venv "$$folder"; "$$folder/bin/pip" install -q --no-compile dist/*.whl; \
	cd "$$folder"; PATH=/nonexistent bin/wakeful demo --report demo.html

lock: $(VENV)/group-lock
	$(BIN)/uv pip compile -q --upgrade --universal --python-version 3.11 --no-header --no-annotate \
		--extra dask --group build --group test --group lint --group docs --group wheel pyproject.toml -o constraints.txt

$(VENV)/built: $(RUST) pyproject.toml $(VENV)/group-build
	$(BIN)/maturin develop --release --locked
	touch $@

$(VENV)/group-%: pyproject.toml $(LOCK) | $(BIN)/pip
	$(BIN)/python -m pip install -q "pip>=25.1"
	$(BIN)/python -m pip install -q --group $*
	touch $@

$(BIN)/pip:
	$(PYTHON) -m venv $(VENV)

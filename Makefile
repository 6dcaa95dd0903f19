PYTHON ?= python3
VENV := .venv
export VIRTUAL_ENV := $(abspath $(VENV))
export PATH := $(VIRTUAL_ENV)/bin:$(PATH)
unexport CONDA_PREFIX
BIN := $(VENV)/bin
RUST := Cargo.toml Cargo.lock $(shell find rust -type f)

.PHONY: demo test lint bench wheel check-wheel

demo: $(VENV)/built
	$(BIN)/wakeful demo

test: $(VENV)/built $(VENV)/group-test
	cargo test --locked -p wakeful-core
	$(BIN)/pytest -q -n 2

lint: $(VENV)/built $(VENV)/group-lint $(VENV)/group-test
	cargo fmt --all --check
	cargo fmt --check --manifest-path fuzz/Cargo.toml
	cargo clippy --locked --workspace --all-targets -- -D warnings
	cargo clippy --manifest-path fuzz/Cargo.toml --no-default-features --target-dir target -- -D warnings
	$(BIN)/ruff check
	$(BIN)/ruff format --check
	$(BIN)/mypy
	$(BIN)/python -m mypy.stubtest wakeful._core

bench: $(VENV)/built $(VENV)/group-bench
	$(BIN)/python benches/compare/speed.py
	$(BIN)/python benches/compare/accuracy.py

# zig links against an old glibc, which gives a manylinux wheel without a container.
wheel: $(VENV)/group-build $(VENV)/group-wheel
	rm -rf dist
	$(BIN)/maturin build --release --locked --strip --out dist \
		$(if $(filter Linux,$(shell uname)),--zig --compatibility manylinux_2_17)
	$(BIN)/maturin sdist --out dist

check-wheel: wheel
	set -e; folder=$$(mktemp -d); trap 'rm -rf "$$folder"' EXIT; \
	$(PYTHON) -m venv "$$folder"; "$$folder/bin/pip" install -q dist/*.whl; \
	cd "$$folder"; PATH=/nonexistent bin/wakeful demo --report demo.html

$(VENV)/built: $(RUST) pyproject.toml $(VENV)/group-build
	$(BIN)/maturin develop --release --locked
	touch $@

$(VENV)/group-%: pyproject.toml | $(BIN)/pip
	$(BIN)/python -m pip install -q "pip>=25.1"
	$(BIN)/python -m pip install -q --group $*
	touch $@

$(BIN)/pip:
	$(PYTHON) -m venv $(VENV)

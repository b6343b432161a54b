# Each target sets up what it needs in .venv: no root and no Docker.
PYTHON ?= python3
BIN := .venv/bin
INSTALL := $(BIN)/uv pip install --quiet --compile-bytecode --system-certs --python $(BIN)/python --constraint deploy/constraints.txt

.PHONY: demo test lint faults soak bench install dev clean

demo: install
	$(BIN)/rochelobe demo

test: dev
	$(BIN)/pytest

lint: dev
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

faults: dev
	ROCHELOBE_REQUIRE_KAFKA=1 $(BIN)/pytest tests/faults -m '' -s

soak: dev
	$(BIN)/python -m tests.benchmarks.soak

bench: dev
	$(BIN)/python -m tests.benchmarks.streams
	OMP_NUM_THREADS=1 $(BIN)/python -m tests.benchmarks.period_search
	$(BIN)/python -m tests.benchmarks.commands
	$(BIN)/python -m tests.benchmarks.cores
	$(BIN)/python tests/benchmarks/spectrum_archive.py $${ROCHELOBE_DATA:-../shared/data}/spectra/files/lamost_dr7
	$(BIN)/python -m tests.benchmarks.tables
	$(BIN)/python -m tests.benchmarks.catalogues
	$(BIN)/python -m tests.benchmarks.planning
	$(BIN)/python -m tests.benchmarks.web_page
	$(BIN)/python -m tests.benchmarks.kvrocks
	$(BIN)/python tests/benchmarks/inference.py

install: .venv/installed
dev: .venv/installed-dev

$(BIN)/uv:
	@$(PYTHON) -c 'import sys; sys.exit(sys.version_info < (3, 11) and "Rochelobe needs Python 3.11 or later: make PYTHON=...")'
	$(PYTHON) -m venv .venv
	$(BIN)/pip install --quiet --constraint deploy/constraints.txt uv

.venv/installed: pyproject.toml deploy/constraints.txt | $(BIN)/uv
	@echo "Installing into .venv; TensorFlow is a download of about 600 MB"
	$(INSTALL) --editable .
	@touch $@

.venv/installed-dev: pyproject.toml deploy/constraints.txt | $(BIN)/uv
	$(INSTALL) --editable '.[dev]'
	@touch $@ .venv/installed

clean:
	rm -rf .venv build dist *.egg-info

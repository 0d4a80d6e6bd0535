PYTHON ?= python3
BIN := .venv/bin
STUDY ?= studies/digits.toml

# Values reach the shell through the environment, so that spaces and quotes in them stay text.
export STUDY DATA TARGET TABLES

.PHONY: sweep dashboard test lint bench

sweep: .venv/installed
ifdef DATA
	@$(BIN)/sweeps run "$$DATA" $(if $(TARGET),--target "$$TARGET") $(ARGS)
else
	@$(BIN)/sweeps run "$$STUDY" $(ARGS)
endif

dashboard: .venv/installed
	@$(BIN)/sweeps dashboard $(ARGS)

test: .venv/installed-dev
	$(BIN)/pytest -n auto $(ARGS)

lint: .venv/installed-dev
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

bench: .venv/installed-dev
	$(BIN)/python -m benchmarks.latency
	$(BIN)/python -m benchmarks.scaling
	$(if $(TABLES),$(BIN)/python -m benchmarks.accuracy "$$TABLES")

$(BIN)/python:
	@$(PYTHON) -c 'import sys; sys.exit(sys.version_info < (3, 11) and "Python 3.11 or newer is needed: make PYTHON=python3.11")'
	$(PYTHON) -m venv .venv

.venv/installed: pyproject.toml | $(BIN)/python
	@echo "Installing into .venv; this takes a minute or two, once."
	@$(BIN)/python -m pip install --quiet --editable .
	@$(BIN)/python -m compileall -q nncore sweeps
	@$(BIN)/python -m sweeps.tracking.template
	@touch $@

.venv/installed-dev: pyproject.toml | $(BIN)/python
	$(BIN)/python -m pip install --quiet --editable '.[dev]'
	@touch $@ .venv/installed

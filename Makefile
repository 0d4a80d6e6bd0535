PYTHON ?= python3
BIN := .venv/bin
STUDY ?= studies/digits.toml

# Values reach the shell through the environment, so that spaces and quotes in them stay text.
export STUDY DATA TARGET TABLES

.PHONY: sweep dashboard test test-oldest lint bench

sweep: .venv/installed
ifdef DATA
	@$(BIN)/sweeps run "$$DATA" $(if $(TARGET),--target "$$TARGET") $(ARGS)
else
	@$(BIN)/sweeps run "$$STUDY" $(ARGS)
endif

dashboard: .venv/installed
	@$(BIN)/sweeps dashboard $(ARGS)

# Tests start hundreds of processes. Under PYTHONDONTWRITEBYTECODE, each would compile the source anew.
test: .venv/installed-dev
	@$(BIN)/python -m compileall -q nncore sweeps
	$(BIN)/pytest -n auto $(ARGS)

# Every dependency at the floor that pyproject.toml declares, and the tests that need no server or browser.
test-oldest: .venv-oldest/installed
	@.venv-oldest/bin/python -m compileall -q nncore sweeps
	.venv-oldest/bin/pytest -n auto -m "not slow" $(ARGS)

lint: .venv/installed-dev
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

bench: .venv/installed-dev .venv-jax/installed
	$(BIN)/python -m benchmarks.speed --peers-python .venv-jax/bin/python --peers jax sklearn
	$(BIN)/python -m benchmarks.latency
	$(BIN)/python -m benchmarks.scaling
	$(if $(TABLES),$(BIN)/python -m benchmarks.accuracy "$$TABLES")

.venv-oldest/installed: pyproject.toml
	$(PYTHON) -m venv --clear .venv-oldest
	sed -n 's/^    "\([a-z0-9-]*\)>=\([0-9.]*\)",.*/\1==\2/p' pyproject.toml > .venv-oldest/floors.txt
	.venv-oldest/bin/python -m pip install --quiet --constraint .venv-oldest/floors.txt --editable '.[test]'
	@touch $@

.venv-jax/installed:
	$(PYTHON) -m venv --clear .venv-jax
	.venv-jax/bin/python -m pip install --quiet jax optax optuna mlflow
	@touch $@

$(BIN)/python:
	@$(PYTHON) -c 'import sys; sys.exit(sys.version_info < (3, 11) and "Python 3.11 or newer is needed: make PYTHON=python3.11")'
	$(PYTHON) -m venv .venv

.venv/installed: pyproject.toml constraints.txt | $(BIN)/python
	@echo "Installing into .venv; this takes a minute or two, once."
	@$(BIN)/python -m pip install --quiet --constraint constraints.txt --editable .
	@$(BIN)/python -m compileall -q nncore sweeps
	@touch $@

.venv/installed-dev: pyproject.toml constraints.txt | $(BIN)/python
	$(BIN)/python -m pip install --quiet --constraint constraints.txt --editable '.[dev]'
	@touch $@ .venv/installed

PYTHON ?= python3
BIN := .venv/bin
STUDY ?= studies/digits.toml

# Values reach the shell through the environment, so that spaces and quotes in them stay text.
export STUDY DATA TARGET TABLES

require = -c 'import sys; sys.exit(sys.version_info < (3, 15) and "Python 3.15 or newer is needed: $(1)")'

.PHONY: sweep dashboard test lint bench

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
	$(BIN)/pytest -n auto --dist worksteal $(ARGS)

lint: .venv/installed-dev
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy --num-workers auto
	$(BIN)/lint-imports

bench: .venv/installed-dev .venv-jax/installed
	$(BIN)/python -m benchmarks.speed --peers-python .venv-jax/bin/python --peers jax sklearn
	$(BIN)/python -m benchmarks.latency
	$(BIN)/python -m benchmarks.scaling
	$(if $(TABLES),$(BIN)/python -m benchmarks.accuracy "$$TABLES")

.venv-jax/installed:
	$(PYTHON) -m venv --clear .venv-jax
	.venv-jax/bin/python -m pip install --quiet jax optax optuna mlflow
	@touch $@

$(BIN)/python:
	@$(PYTHON) $(call require,name one with make PYTHON=python3.15)
	$(PYTHON) -m venv .venv

.venv/installed: pyproject.toml constraints.txt | $(BIN)/python
	@$(BIN)/python $(call require,.venv has an older one. Delete .venv and try again)
	@echo "Installing into .venv; this takes a minute or two, once."
	@$(BIN)/python -m pip install --quiet --constraint constraints.txt --editable .
	@$(BIN)/python -m compileall -q nncore sweeps
	@touch $@

.venv/installed-dev: pyproject.toml constraints.txt | $(BIN)/python
	@$(BIN)/python $(call require,.venv has an older one. Delete .venv and try again)
	$(BIN)/python -m pip install --quiet --constraint constraints.txt --editable '.[dev]'
	@touch $@ .venv/installed

PYTHON ?= python3
BIN := .venv/bin
export PATH := $(CURDIR)/$(BIN):$(PATH)
PIP := $(BIN)/python -m pip install --quiet --quiet --disable-pip-version-check -c requirements.lock
UV := $(BIN)/uv pip install --quiet --python $(BIN)/python --compile-bytecode -c requirements.lock
OWN_INDEX := $(BIN)/python -m pip config list | grep -E 'index-url|find-links' >/dev/null
LIGHT := .venv/light/bin
EXTRAS := --quiet -c light/requirements.lock './light[reasoning-gym,verifiers]' pytest
PYTEST := OMP_NUM_THREADS=1 $(BIN)/pytest --numprocesses 2 --dist loadgroup --no-loadscope-reorder

.PHONY: run study test test-slow test-extras test-all check setup generated lock

run: setup
	@$(BIN)/python -m flows $(ARGS)

study: setup
	@$(BIN)/python -m flows study $(ARGS)

test: setup
	$(PYTEST) $(ARGS)

test-slow: setup
	$(PYTEST) -m slow $(ARGS)

# The light install with its extras, in an environment of its own.
test-extras: setup
	@test -x $(LIGHT)/python || $(PYTHON) -m venv --without-pip .venv/light
	@$(BIN)/uv pip install --python $(LIGHT)/python $(EXTRAS) || $(BIN)/python -m pip --python $(LIGHT)/python install $(EXTRAS)
	$(LIGHT)/pytest --noconftest -m extras tests/environments/test_extras.py $(ARGS)

test-all: test test-slow test-extras

check: setup
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy --strict
	$(BIN)/lint-imports --no-cache

setup: .venv/installed

# uv is quick, and picks the build of PyTorch that fits the machine, so a laptop gets no CUDA.
# It does not read pip's settings, so where those name an index, PyTorch is left to pip.
.venv/installed: pyproject.toml requirements.lock
	@$(PYTHON) -c 'import sys; sys.exit(sys.version_info < (3, 11) and "codeio needs Python 3.11 or later: make PYTHON=python3.12")'
	@echo "Setting up .venv, which takes a few minutes the first time."
	@test -x $(BIN)/python || $(PYTHON) -m venv .venv
	@$(PIP) uv
	@{ ! $(OWN_INDEX) && $(UV) --torch-backend=auto torch; } || $(PIP) torch
	@$(UV) --editable '.[dev]' || $(PIP) --editable '.[dev]'
	@$(BIN)/python -m compileall -q src
	@touch $@

# params.yaml, dvc.yaml and docs/parameters.md, after a change to the settings or the stages.
generated: setup
	$(BIN)/python tests/generated.py

lock: setup
	$(BIN)/uv pip compile pyproject.toml --extra dev --universal --python-version 3.11 --no-header --no-annotate --quiet -o requirements.lock
	$(BIN)/uv pip compile light/pyproject.toml --all-extras --universal --python-version 3.11 --no-header --no-annotate --quiet -o light/requirements.lock

PYTHON ?= python3
NEWEST_PYTHON ?= python3.14
VENV ?= .venv
BIN := $(VENV)/bin
install_in = $(BIN)/uv venv --quiet --clear --python $2 $1 && \
	$(BIN)/uv pip install --quiet --python $1/bin/python --editable '.[dev]'

.PHONY: demo check test lint bench check-lowest check-newest resolve image image-test

demo: $(VENV)/.installed
	$(BIN)/foretree demo

check: lint
	$(BIN)/pytest -m "not slow" --numprocesses auto --dist loadfile

test: $(VENV)/.installed-dev
	$(BIN)/pytest

lint: $(VENV)/.installed-dev
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports --no-cache

bench: $(VENV)/.installed-dev $(VENV)/.installed-bench
	$(BIN)/python -m benchmarks --write

# Each of these two has an environment of its own.
check-lowest: $(VENV)/.installed-dev
	$(BIN)/uv pip compile --quiet --resolution lowest-direct pyproject.toml -o build/lowest.txt
	$(call install_in,build/lowest,$(BIN)/python) --constraint build/lowest.txt
	$(MAKE) check VENV=build/lowest --assume-old=build/lowest/.installed-dev

check-newest: $(VENV)/.installed-dev
	$(call install_in,build/newest,$(NEWEST_PYTHON))
	$(MAKE) check VENV=build/newest --assume-old=build/newest/.installed-dev

resolve: $(VENV)/.installed-dev
	for system in windows aarch64-apple-darwin; do \
	  $(BIN)/uv pip compile --quiet --python-platform $$system --only-binary :all: pyproject.toml \
	    >/dev/null || exit; \
	done

image: $(VENV)/.installed-dev
	PATH="$(abspath $(BIN)):$$PATH" scripts/image/build build/image

image-test: image
	$(BIN)/pytest tests/image.py

$(BIN)/python:
	$(PYTHON) -m venv $(VENV)

$(VENV)/.installed: pyproject.toml | $(BIN)/python
	$(BIN)/pip install --quiet --editable .
	touch $@

$(VENV)/.installed-%: pyproject.toml | $(BIN)/python
	$(BIN)/pip install --quiet --editable '.[$*]'
	touch $@

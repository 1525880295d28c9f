PYTHON ?= python3
NEWEST_PYTHON ?= python3.14
VENV ?= .venv
BIN := $(VENV)/bin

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
	$(MAKE) check VENV=build/lowest PINS='--constraint build/lowest.txt'

check-newest:
	$(MAKE) check VENV=build/newest PYTHON=$(NEWEST_PYTHON)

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
	$(BIN)/pip install --quiet --editable '.[$*]' $(PINS)
	touch $@

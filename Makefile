PYTHON ?= python3
NEWEST_PYTHON ?= python3.14
BIN := .venv/bin
QUICK := -m "not slow" --numprocesses auto --dist loadfile
install_in = $(BIN)/uv venv --quiet --clear --python $2 $1 && \
	$(BIN)/uv pip install --quiet --python $1/bin/python --editable '.[dev]'

.PHONY: demo check test lint bench check-lowest check-newest resolve image image-test

demo: .venv/.installed
	$(BIN)/foretree demo

check: lint
	$(BIN)/pytest $(QUICK)

test: .venv/.installed-dev
	$(BIN)/pytest

lint: .venv/.installed-dev
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports --no-cache

bench: .venv/.installed-dev .venv/.installed-bench
	$(BIN)/python -m benchmarks --write

# The tests of `check`, each in an environment of its own. Old type stubs would fail mypy.
check-lowest: .venv/.installed-dev
	$(BIN)/uv pip compile --quiet --resolution lowest-direct pyproject.toml -o build/lowest.txt
	$(call install_in,build/lowest,$(BIN)/python) --constraint build/lowest.txt
	build/lowest/bin/pytest $(QUICK)

check-newest: .venv/.installed-dev
	$(call install_in,build/newest,$(NEWEST_PYTHON))
	build/newest/bin/pytest $(QUICK)

resolve: .venv/.installed-dev
	for system in windows aarch64-apple-darwin; do \
	  $(BIN)/uv pip compile --quiet --python-platform $$system --only-binary :all: pyproject.toml \
	    >/dev/null || exit; \
	done

image: .venv/.installed-dev
	PATH="$(abspath $(BIN)):$$PATH" scripts/image/build build/image

image-test: image
	$(BIN)/pytest tests/image.py

$(BIN)/python:
	$(PYTHON) -m venv .venv

.venv/.installed: pyproject.toml | $(BIN)/python
	$(BIN)/pip install --quiet --editable .
	touch $@

.venv/.installed-%: pyproject.toml | $(BIN)/python
	$(BIN)/pip install --quiet --editable '.[$*]'
	touch $@

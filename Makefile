PYTHON ?= python3
BIN := .venv/bin

.PHONY: demo check test lint bench

demo: .venv/.installed
	$(BIN)/foretree demo

check: lint
	$(BIN)/pytest -m "not slow" --numprocesses auto --dist loadfile

test: .venv/.installed-dev
	$(BIN)/pytest

lint: .venv/.installed-dev
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports --no-cache

bench: .venv/.installed-dev .venv/.installed-bench
	$(BIN)/python -m benchmarks --write

$(BIN)/python:
	$(PYTHON) -m venv .venv

.venv/.installed: pyproject.toml | $(BIN)/python
	$(BIN)/pip install --quiet --editable .
	touch $@

.venv/.installed-%: pyproject.toml | $(BIN)/python
	$(BIN)/pip install --quiet --editable '.[$*]'
	touch $@

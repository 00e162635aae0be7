PYTHON ?= python3
BIN := .venv/bin

.PHONY: demo test bench schemas

demo: .venv/installed
	$(BIN)/ivcore demo

test: .venv/installed-dev
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports
	$(BIN)/pytest -n auto --dist loadfile --cov

bench: .venv/installed
	$(BIN)/python -m pip install --quiet --editable ".[bench]"
	$(BIN)/python tests/benchmarks/accuracy.py
	$(BIN)/python tests/benchmarks/speed.py

schemas: .venv/installed
	$(BIN)/python -m ivcore.schema.json_schema schemas

$(BIN)/python:
	$(PYTHON) -m venv .venv

.venv/installed: pyproject.toml | $(BIN)/python
	$(BIN)/python -m pip install --quiet --editable .
	touch $@

.venv/installed-dev: pyproject.toml | $(BIN)/python
	$(BIN)/python -m pip install --quiet --editable ".[dev]"
	touch $@ .venv/installed

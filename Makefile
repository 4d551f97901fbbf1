PYTHON ?= python3
BIN := .venv/bin
READY := .venv/.ready

.PHONY: setup demo test bench studies

setup: $(READY)

$(READY): pyproject.toml constraints.txt
	$(PYTHON) -m venv .venv
	$(BIN)/python -m pip install --quiet --constraint constraints.txt --editable ".[box2d,bench,dev]"
	touch $@

demo: setup
	$(BIN)/hardmode train dungeon

test: setup
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy --strict src
	$(BIN)/pytest

bench: setup
	$(BIN)/python benchmarks/polyominoes.py
	$(BIN)/python benchmarks/training.py

studies: setup
	$(BIN)/python benchmarks/learning.py

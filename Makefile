PYTHON ?= python3
BIN := .venv/bin
READY := .venv/.ready

.PHONY: setup demo test bench studies

setup: $(READY)

$(READY): pyproject.toml constraints.txt
	$(PYTHON) -m venv .venv
	$(BIN)/python -m pip install --quiet --constraint constraints.txt --editable ".[box2d,city,bench,dev]"
	touch $@

demo: setup
	$(BIN)/hardmode train dungeon

test: setup
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy --strict src
	OMP_NUM_THREADS=1 OPENBLAS_NUM_THREADS=1 $(BIN)/pytest --numprocesses 2 --dist loadfile --no-loadscope-reorder

bench: setup
	$(BIN)/python benchmarks/polyominoes.py
	$(BIN)/python benchmarks/training.py --only throughput
	$(BIN)/python benchmarks/shapley_speed.py
	$(BIN)/python benchmarks/endpoint.py
	$(BIN)/python benchmarks/teams.py
	$(BIN)/python benchmarks/win_models.py
	$(BIN)/python benchmarks/cities.py
	$(BIN)/python benchmarks/stages.py

# shapiq needs Python 3.12: make studies SHAPIQ_PYTHON=path/to/python
studies: setup
	$(BIN)/python benchmarks/interfaces.py
	$(BIN)/python benchmarks/training.py --only race
	$(BIN)/python benchmarks/gains.py
	$(BIN)/python benchmarks/plain_games.py
	$(BIN)/python benchmarks/faults.py
	$(BIN)/python benchmarks/learning.py
	$(BIN)/python benchmarks/opponents.py
	$(BIN)/python benchmarks/shapley_accuracy.py $(if $(SHAPIQ_PYTHON),--shapiq-python $(SHAPIQ_PYTHON))
	$(BIN)/python benchmarks/thesis_studies.py

BIN := .venv/bin
READY := .venv/.ready
# The user's uv if it runs here and is recent, or else one of our own.
UV := $(shell uv venv --help 2>/dev/null | grep -q system-certs && echo uv || echo .uv/bin/uv)
INSTALL := $(UV) pip install --quiet --python $(BIN)/python --constraints constraints.txt
# Where Python may not cache bytecode, each of Ray's processes would compile torch anew.
INSTALL += $(if $(PYTHONDONTWRITEBYTECODE),--compile-bytecode)

# Company proxies sign with certificates that only the system's store holds.
export UV_SYSTEM_CERTS ?= true

.PHONY: setup demo test bench studies

setup: $(READY)

# From /, because pyenv would read .python-version here, and stop if it lacks that version.
.uv/bin/uv:
	cd / && python3 -m venv "$(CURDIR)/.uv" && "$(CURDIR)/.uv/bin/python" -m pip install --quiet uv

$(READY): pyproject.toml constraints.txt .python-version | $(filter .uv/%,$(UV))
	$(BIN)/python -V 2>/dev/null | grep -qF " $$(cat .python-version)." || $(UV) venv --quiet --clear .venv
	$(INSTALL) --editable ".[city,bench,dev]"
	$(INSTALL) --editable ".[box2d]" || echo "Box2D did not build. All but lander works without it."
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

studies: setup
	$(BIN)/python benchmarks/interfaces.py
	$(BIN)/python benchmarks/training.py --only race
	$(BIN)/python benchmarks/gains.py
	$(BIN)/python benchmarks/plain_games.py
	$(BIN)/python benchmarks/faults.py
	$(BIN)/python benchmarks/learning.py
	$(BIN)/python benchmarks/opponents.py
	$(BIN)/python benchmarks/shapley_accuracy.py
	$(BIN)/python benchmarks/thesis_studies.py

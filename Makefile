PYTHON ?= python3
BIN := .venv/bin
BENCH ?= --figure docs/figures/speed.svg

.PHONY: demo test docs figures bench

demo: .venv/.demo
	$(BIN)/python docs/examples/co2_growth.py

test: docs
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports
	OPENBLAS_NUM_THREADS=1 $(BIN)/pytest --numprocesses=auto --maxprocesses=4 --dist=worksteal

docs: .venv/.dev
	NO_MKDOCS_2_WARNING=1 $(BIN)/mkdocs build --strict

figures: .venv/.dev
	MPLBACKEND=Agg $(BIN)/python docs/figures/draw.py

bench: .venv-bench/.ready
	.venv-bench/bin/python benchmarks/run.py $(BENCH)

.venv/.demo .venv/.dev: .venv/.%: pyproject.toml
	$(PYTHON) -m venv .venv
	$(BIN)/pip install --quiet --editable ".[$*]"
	touch $@

# The peers bring many packages and pins of their own, so they are kept apart.
.venv-bench/.ready: pyproject.toml
	$(PYTHON) -m venv .venv-bench
	.venv-bench/bin/pip install --quiet "pip>=25.1"
	.venv-bench/bin/pip install --quiet --editable . --group bench
	touch $@

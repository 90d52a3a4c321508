PYTHON ?= python3
BIN := .venv/bin

.PHONY: demo test bench

demo: .venv/.demo
	$(BIN)/python docs/examples/co2_growth.py

test: .venv/.dev
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports
	OPENBLAS_NUM_THREADS=1 $(BIN)/pytest --numprocesses=auto --maxprocesses=4 --dist=worksteal

bench: .venv/.demo
	$(BIN)/python benchmarks/run.py

.venv/.demo .venv/.dev: .venv/.%: pyproject.toml
	$(PYTHON) -m venv .venv
	$(BIN)/pip install --quiet --editable ".[$*]"
	touch $@

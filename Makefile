PYTHON ?= python3
BIN := .venv/bin

.PHONY: dashboards demo test quick programs lint faults bench

demo: .venv/installed
	$(BIN)/coatcheck demo

test: lint programs
	$(BIN)/pytest --numprocesses 2 --dist loadfile

quick: lint programs
	$(BIN)/pytest --numprocesses 2 -m "not broker"

programs: .venv/installed
	$(BIN)/python -m scripts.programs

lint: .venv/installed
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

dashboards: .venv/installed
	$(BIN)/python -m dashboards.build

faults: .venv/installed
	$(BIN)/python -m tests.faults.campaign $(ARGS)

bench: .venv/installed
	$(BIN)/python -m bench $(ARGS)

.venv/installed: pyproject.toml
	$(PYTHON) -m venv .venv
	$(BIN)/pip install --quiet --editable '.[dev]'
	touch $@

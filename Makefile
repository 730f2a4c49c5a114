PYTHON ?= python3
VENV ?= .venv
BIN := $(VENV)/bin

.PHONY: demo test quick lint format soak mutants bench manual picture

demo: $(VENV)/.installed
	$(BIN)/tasksync demo

test: $(VENV)/.dev tests/node_modules/.installed
	bash tests/install_programs.sh
	$(BIN)/python -m tests.isolated $(BIN)/python -m pytest -q -n 3 --dist worksteal $(ARGS)

# The tests that start no process.
quick: $(VENV)/.dev
	$(BIN)/python -m tests.isolated $(BIN)/python -m pytest -q -rfE --quick -n 2 --dist worksteal $(ARGS)

lint: $(VENV)/.dev
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

format: $(VENV)/.dev
	$(BIN)/ruff check --fix-only -q .
	$(BIN)/ruff format -q .

# The state machines on every core, from SEED: the sync's for STEPS, the runner's for RUN_STEPS.
STEPS ?= 250000
RUN_STEPS ?= 5000
SEED ?= 1
soak: $(VENV)/.dev
	$(BIN)/python -m tests.soak $(STEPS) $(RUN_STEPS) $(SEED)

# Plants faults in a copy of the package. The test that each names must catch it.
mutants: $(VENV)/.dev
	$(BIN)/python -m tests.mutants $(ARGS)

bench: $(VENV)/.dev
	$(BIN)/python -m bench.speed $(ARGS)

# Runs the commands of the README and docs/, and writes their output there.
manual: $(VENV)/.dev
	$(BIN)/python -m tests.isolated $(BIN)/python -m pytest -q tests/test_manual.py --rewrite-manual

picture: $(VENV)/.dev
	$(BIN)/python -m bench.picture docs/picture.svg

$(VENV)/.installed: pyproject.toml
	$(PYTHON) -m venv $(VENV)
	$(BIN)/pip install -q -e .
	touch $@

$(VENV)/.dev: $(VENV)/.installed
	$(BIN)/pip install -q -e '.[dev]'
	touch $@

# Without npm, the tests that need these skip and say why.
tests/node_modules/.installed: tests/package.json
	-cd tests && npm install --ignore-scripts --no-audit --no-fund --no-package-lock \
		--loglevel=error && touch node_modules/.installed

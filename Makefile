PYTHON ?= python3
VENV ?= .venv
BIN := $(VENV)/bin

.PHONY: demo test quick windows lint format soak mutants bench manual picture

demo: $(VENV)/.installed
	$(BIN)/tasksync demo

test: $(VENV)/.dev tests/node_modules/.installed
	bash tests/install_programs.sh
	$(BIN)/python -m tests.isolated $(BIN)/python -m pytest -q -n 3 --dist worksteal $(ARGS)

# The tests that start no process.
quick: $(VENV)/.dev
	$(BIN)/python -m tests.isolated $(BIN)/python -m pytest -q -rfE --quick -n 2 --dist worksteal $(ARGS)

# Runs the quick tests and the real claude.exe under Wine. It needs root, npm and micromamba.
WINE ?= /var/tmp/tasksync-wine
IN_WINE := $(BIN)/python -m tests.isolated bash tests/windows/wine.sh $(WINE) \
	Z:/opt/venv/Scripts/python.exe -X utf8 -m pytest -q -p no:cacheprovider
windows: $(VENV)/.dev
	bash tests/install_programs.sh
	bash tests/windows/setup.sh $(WINE) $(BIN)/python
	$(IN_WINE) tests/windows tests/system/test_every_system.py $(ARGS)
	$(IN_WINE) -rfE --quick $(ARGS)

lint: $(VENV)/.dev
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/mypy --platform darwin --cache-dir .mypy_cache/darwin tasksync
	$(BIN)/mypy --platform win32 --cache-dir .mypy_cache/win32 tasksync
	$(BIN)/lint-imports

format: $(VENV)/.dev
	$(BIN)/ruff check --fix-only -q .
	$(BIN)/ruff format -q .

# The state machines on every core, from SEED: the sync's for STEPS, the runner's for RUN_STEPS.
STEPS ?= 250000
RUN_STEPS ?= 5000
SEED ?= 1
soak: $(VENV)/.dev
	$(BIN)/python -m tests.isolated $(BIN)/python -m tests.soak $(STEPS) $(RUN_STEPS) $(SEED)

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

PYTHON ?= python3
BIN := .venv/bin
INSTALLED := .venv/.installed
# A file's tests stay together and in order, since they share costly fixtures.
BY_FILE := --dist loadfile --no-loadscope-reorder
# Two workers fill both cores, so the numerical libraries' threads must sleep while they wait.
PYTEST := OMP_WAIT_POLICY=PASSIVE OPENBLAS_THREAD_TIMEOUT=4 $(BIN)/python -m pytest --numprocesses 2 $(BY_FILE)
WINE_USER := .windows/Jörg 王 小明
# Unless their Python is named, xdist sends its workers this path in an encoding that they do not expect.
WINE_PYTEST := $(BIN)/python scripts/wine.py -m pytest --tx '2*popen//python="$(WINE_USER)/venv/Scripts/python.exe"'

.PHONY: demo check test test-windows lint qgis zip bench bench-paper bench-toolbox pins reference

demo: $(INSTALLED)
	$(BIN)/python scripts/demo.py demo

check: lint
	$(PYTEST) --quick $(ARGS)

test: lint qgis
	$(PYTEST) $(ARGS)

test-windows: $(INSTALLED)
	$(BIN)/python scripts/fetch_wine.py
	OPENCITY_CACHE="$(WINE_USER)/cache" PYTHONPATH=tests \
	$(BIN)/python -m windows.results .windows/linux
	OPENCITY_LINUX_RESULTS="$(CURDIR)/.windows/linux" \
	$(WINE_PYTEST) $(BY_FILE) --ignore tests/qgis_side --ignore tests/install $(ARGS)

lint: $(INSTALLED)
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/lint-imports --no-cache
	MYPYPATH=backend $(BIN)/mypy --explicit-package-bases backend/opencity
	$(BIN)/python scripts/check_types.py

qgis: $(INSTALLED)
	$(BIN)/python scripts/fetch_qgis.py .qgis

zip:
	$(PYTHON) scripts/pack.py dist/opencity.zip

bench: $(INSTALLED)
	$(BIN)/python -m benchmarks.headline
	$(BIN)/python -m benchmarks.finding
	$(BIN)/python -m benchmarks.speedup
	$(BIN)/python -m benchmarks.scale scoring
	$(BIN)/python -m benchmarks.learning lightgbm

bench-paper: $(INSTALLED)
	$(BIN)/python -m benchmarks.paper

bench-toolbox: qgis
	PYTHONPATH=tests $(BIN)/python -m benchmarks.toolbox $(ARGS)

pins: $(INSTALLED)
	$(BIN)/python scripts/pin.py

reference: qgis
	$(BIN)/python -X utf8 scripts/command_reference.py > docs/commands.md
	PYTHONPATH=tests $(BIN)/python -m qgis_side.reference

$(INSTALLED): pyproject.toml constraints.txt
	@$(PYTHON) -c 'import sys; sys.exit(sys.version_info < (3, 11) and "Python 3.11 or newer is needed: make PYTHON=python3.12")'
	test -x $(BIN)/pip || $(PYTHON) -m venv .venv
	$(BIN)/pip install --quiet --constraint constraints.txt --editable ".[dev]"
	touch $@

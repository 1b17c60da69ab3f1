PYTHON ?= python3
BIN := .venv/bin
# Compiling every module of torch and scipy in advance would double the time.
INSTALL := $(BIN)/pip install --quiet --no-compile --constraint constraints.txt
UV := $(BIN)/uv --quiet --no-python-downloads
HAS_BROWSER := which chromium-headless-shell chromium chromium-browser google-chrome 2> /dev/null | grep -q .
LOWEST := .venv/lowest
LOWEST_TESTS ?= tests/cli tests/logs tests/scenarios tests/report/test_plots.py tests/outcomes/test_hypermodel.py \
	tests/simulation/test_cluster.py tests/twin/test_saving.py tests/test_compiled.py tests/test_output.py \
	tests/explore/test_server.py

# Tests start many processes, and each would otherwise compile its imports again.
unexport PYTHONDONTWRITEBYTECODE

.PHONY: install system-browser browser demo test types pytest lowest wheels

install: .venv/.installed

.venv/bin/uv:
	$(PYTHON) -m venv .venv
	$(INSTALL) uv

# uv is several times quicker, but only pip knows this computer's own mirrors, and any CPU build of torch in them.
.venv/.installed: pyproject.toml constraints.txt | .venv/bin/uv
	$(BIN)/pip download --quiet --no-deps --constraint constraints.txt --dest .venv/wheels torch
	$(UV) pip install --python .venv --find-links .venv/wheels --constraint constraints.txt --editable '.[dev,forest]' \
		|| $(INSTALL) --editable '.[dev,forest]' \
		|| { echo 'Trying without the forest extra, which can need a compiler.'; $(INSTALL) --editable '.[dev]'; }
	rm -r .venv/wheels
	touch $@

# For the tests of the pages. Debian's package takes root, so others get Playwright's own.
system-browser:
	@$(HAS_BROWSER) || { echo 'Installing chromium-headless-shell with apt-get, if that is allowed.'; \
		{ apt-get update -qq && apt-get install -qq --no-install-recommends chromium-headless-shell; } > /dev/null || true; }

browser: install system-browser
	@$(HAS_BROWSER) || $(BIN)/playwright install --only-shell chromium

demo: install
	$(BIN)/flowtwin demo --out demo

test:
	$(MAKE) --no-print-directory --jobs 2 install system-browser
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(MAKE) --no-print-directory --jobs 2 types pytest

types: install
	$(BIN)/mypy src

pytest: browser
	OMP_NUM_THREADS=1 $(BIN)/pytest --quiet --numprocesses 2 --dist loadfile --no-loadscope-reorder

# Tests the lowest versions that pyproject.toml allows, but for torch, which stays as in constraints.txt.
lowest:
	$(PYTHON) -m venv --clear $(LOWEST)
	$(LOWEST)/bin/pip install --quiet --no-compile --no-deps --constraint constraints.txt torch uv
	$(LOWEST)/bin/uv pip install --quiet --python $(LOWEST) --resolution lowest-direct --constraint constraints.txt \
		--editable '.[cluster,explore,forest]'
	$(LOWEST)/bin/uv pip install --quiet --python $(LOWEST) hypothesis openpyxl pytest
	NUMBA_CACHE_DIR=$(abspath $(LOWEST))/kernels OMP_NUM_THREADS=1 $(LOWEST)/bin/pytest --quiet $(LOWEST_TESTS)

# Fails unless every dependency has a wheel for Windows and for Apple silicon, so that neither needs a compiler.
wheels: install
	for platform in x86_64-pc-windows-msvc aarch64-apple-darwin; do for version in 3.11 3.12 3.13; do \
		MACOSX_DEPLOYMENT_TARGET=15.0 $(UV) pip compile pyproject.toml --extra explore --extra cluster --only-binary :all: \
			--python $(BIN)/python --python-platform $$platform --python-version $$version > /dev/null || exit; \
		echo "$$platform, Python $$version: all have wheels"; \
	done; done

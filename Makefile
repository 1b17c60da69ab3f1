PYTHON ?= python3
BIN := .venv/bin
# Compiling every module of torch and scipy in advance would double the time.
INSTALL := $(BIN)/pip install --quiet --no-compile --constraint constraints.txt --editable
LOWEST := .venv/lowest
LOWEST_TESTS ?= tests/cli tests/logs tests/scenarios tests/report/test_plots.py tests/outcomes/test_hypermodel.py \
	tests/simulation/test_cluster.py tests/twin/test_saving.py tests/test_compiled.py tests/test_output.py

# Tests start many processes, and each would otherwise compile its imports again.
unexport PYTHONDONTWRITEBYTECODE

.PHONY: install demo test types pytest lowest

install: .venv/.installed

.venv/.installed: pyproject.toml constraints.txt
	$(PYTHON) -m venv .venv
	$(INSTALL) '.[dev,forest]' || { echo 'Trying without the forest extra, which can need a compiler.'; $(INSTALL) '.[dev]'; }
	touch $@

demo: install
	$(BIN)/flowtwin demo --out demo

test: install
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(MAKE) --no-print-directory --jobs 2 types pytest

types: install
	$(BIN)/mypy src

pytest: install
	OMP_NUM_THREADS=1 $(BIN)/pytest --quiet --numprocesses 2 --dist loadfile --no-loadscope-reorder

# Tests the lowest versions that pyproject.toml allows, but for torch, which stays as in constraints.txt.
lowest:
	$(PYTHON) -m venv --clear $(LOWEST)
	$(LOWEST)/bin/pip install --quiet --no-compile --no-deps --constraint constraints.txt torch uv
	$(LOWEST)/bin/uv pip install --quiet --python $(LOWEST) --resolution lowest-direct --constraint constraints.txt \
		--editable '.[cluster,forest]'
	$(LOWEST)/bin/uv pip install --quiet --python $(LOWEST) hypothesis openpyxl pytest
	NUMBA_CACHE_DIR=$(abspath $(LOWEST))/kernels OMP_NUM_THREADS=1 $(LOWEST)/bin/pytest --quiet $(LOWEST_TESTS)

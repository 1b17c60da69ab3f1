PYTHON ?= python3
BIN := .venv/bin

.PHONY: install demo test types pytest

install: .venv/.installed

# Compiling every module of torch and scipy in advance would double the time.
.venv/.installed: pyproject.toml constraints.txt
	$(PYTHON) -m venv .venv
	$(BIN)/pip install --quiet --no-compile --constraint constraints.txt --editable '.[dev]'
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
	OMP_NUM_THREADS=1 $(BIN)/pytest --quiet --numprocesses 2 --dist loadfile

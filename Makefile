# Needs Python 3.11 or later, make and a C compiler. Everything is installed into .venv.

PYTHON ?= python3
BIN := .venv/bin
INSTALLED := .venv/.installed
PIP := $(BIN)/pip install --quiet --disable-pip-version-check
HAS_C := $(BIN)/python -c 'from isp.fixed.native import library; exit(not library())'

.PHONY: demo test lint install

demo: install
	$(BIN)/isp demo

test: install
	$(BIN)/pytest $(PYTEST_FLAGS)

lint: $(INSTALLED)
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

# The C is made from the Python kernels, so an edit to one of them outdates it.
install: $(INSTALLED)
	@$(HAS_C) || $(PIP) --no-deps --editable .
	@$(HAS_C) || echo 'The C kernels did not build, so Numba will run them. To see why: $(BIN)/pip install -v -e .'

$(BIN)/pip:
	$(PYTHON) -m venv .venv

# The C is optional to pip, so a stale library would outlive a failed build, and the failure would be silent.
$(INSTALLED): pyproject.toml setup.py tests/no-deps.txt $(wildcard native/*.[ch] native/*.py isp/native/*.h isp/native/*/*.h isp/translator/*.py) | $(BIN)/pip
	rm -f isp/fixed/_native*.so
	$(PIP) --editable '.[dev]'
	$(PIP) --no-deps --requirement tests/no-deps.txt
	touch $@

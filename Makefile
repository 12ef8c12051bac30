# Needs Python 3.11 or later, make and a C compiler. Everything is installed into .venv.

PYTHON ?= python3
BIN := .venv/bin
INSTALLED := .venv/.installed

.PHONY: demo test lint install

demo: $(INSTALLED)
	$(BIN)/isp demo

test: $(INSTALLED)
	$(BIN)/pytest $(PYTEST_FLAGS)

lint: $(INSTALLED)
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

install: $(INSTALLED)

$(BIN)/pip:
	$(PYTHON) -m venv .venv

# The C is optional to pip, so a stale library would outlive a failed build, and the failure would be silent.
$(INSTALLED): pyproject.toml setup.py tests/no-deps.txt $(wildcard native/*.c native/*.h native/*.py) | $(BIN)/pip
	rm -f isp/fixed/_native*.so
	$(BIN)/pip install --quiet --disable-pip-version-check --editable '.[dev]'
	$(BIN)/pip install --quiet --disable-pip-version-check --no-deps --requirement tests/no-deps.txt
	@$(BIN)/python -c 'import isp.fixed._native' 2>/dev/null \
		|| echo 'The C kernels did not build, so Numba will run them. To see why: $(BIN)/pip install -v -e .'
	touch $@

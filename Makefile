# Needs Python 3.11 or later, make and a C compiler. Everything is installed into .venv.

PYTHON ?= python3
BIN := .venv/bin
INSTALLED := .venv/.installed
PIP := $(BIN)/pip install --quiet --disable-pip-version-check
HAS_C := $(BIN)/python -c 'from isp.fixed.native import library; exit(not library())'
ONE_THREAD := OMP_NUM_THREADS=1 OPENBLAS_NUM_THREADS=1 OPENCV_FOR_THREADS_NUM=1

.PHONY: demo test lint install

demo: install
	$(BIN)/isp demo

# Each worker starts on its own run of files, so few fixtures are made twice, and an idle one takes tests over.
# The bytecode is for the many interpreters that the tests start. PYTEST_FLAGS=-n0 runs in one process.
test: install
	@$(BIN)/python -m compileall -q isp firmware_sim hil_tests
	$(ONE_THREAD) PYTHONDONTWRITEBYTECODE= $(BIN)/pytest --numprocesses=logical --dist=worksteal $(PYTEST_FLAGS)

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

PYTHON ?= python3
# `make install CONSTRAINTS=` takes the newest versions instead of the tested ones.
CONSTRAINTS ?= constraints.txt
BIN := .venv/bin
READY := .venv/.installed
PIP ?= $(BIN)/python -m pip

.PHONY: install demo test test-all lint

install: $(READY)

$(READY): pyproject.toml $(CONSTRAINTS)
	@$(PYTHON) -c 'import sys; sys.exit(sys.version_info < (3, 11) and "privdrift needs Python 3.11 or newer: run make with PYTHON=python3.11")'
	test -x $(BIN)/pip || $(PYTHON) -m venv .venv
	$(PIP) install $(addprefix -c ,$(CONSTRAINTS)) -e '.[dev]'
	touch $@

demo: $(READY)
	$(BIN)/privdrift demo

test: $(READY)
	OMP_NUM_THREADS=1 $(BIN)/pytest -n 2 -m "not slow" $(ARGS)

test-all: $(READY)
	OMP_NUM_THREADS=1 $(BIN)/pytest -n 2 $(ARGS)

lint: $(READY)
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/pyright

PYTHON ?= python3
VENV ?= .venv
BIN := $(VENV)/bin

.PHONY: demo test lint bench docs screenshot recordings

demo: $(VENV)/.run
	$(BIN)/vance-inspect demo

test: $(VENV)/.dev
	$(BIN)/pytest -q -n auto --maxprocesses 4

lint: $(VENV)/.dev
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

# `make bench ONLY="streaming check"` runs a part.
bench: $(VENV)/.dev
	$(BIN)/python -m tests.benchmarks.run $(ONLY)

docs: $(VENV)/.run
	$(BIN)/vance-inspect rules --format markdown > docs/rules.md

screenshot: $(VENV)/.run
	$(BIN)/python docs/screenshot.py

recordings: $(VENV)/.run
	for clients in healthy faulty; do \
		$(BIN)/vance-inspect demo --headless --clients $$clients \
			--record recordings/$$clients.jsonl --force > /dev/null || exit; \
	done

$(BIN)/python:
	@$(PYTHON) -c 'import sys; sys.exit(sys.version_info < (3, 11) and "Python 3.11 or later is needed; name one with PYTHON=")'
	$(PYTHON) -m venv $(VENV)

$(VENV)/.run: pyproject.toml | $(BIN)/python
	$(BIN)/python -m pip install -q -e .
	@touch $@

$(VENV)/.dev: pyproject.toml | $(BIN)/python
	$(BIN)/python -m pip install -q -e '.[dev]'
	@touch $@ $(VENV)/.run

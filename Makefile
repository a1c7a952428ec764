PYTHON ?= python3
BIN := .venv/bin
# The pins were resolved for Python 3.11; a later Python takes the newest releases that fit it.
PINS = $(shell $(PYTHON) -c "import sys; print('-c constraints.txt' * (sys.version_info < (3, 12)))")

.PHONY: demo test lint test-slow test-real

demo: .venv/.run
	$(BIN)/loadeval soak --demo --duration 30s

# The tests spend most of their time waiting on servers, so four run at once even on two cores.
test: .venv/.dev
	$(BIN)/pytest -q -n 4

lint: .venv/.dev
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

test-slow: .venv/.dev
	$(BIN)/pytest -q -m slow

test-real: .venv/.dev
	bash scripts/real-servers.sh

$(BIN)/python:
	$(PYTHON) -m venv .venv

.venv/.run: pyproject.toml constraints.txt | $(BIN)/python
	$(BIN)/pip install -q $(PINS) -e .
	touch $@

.venv/.dev: pyproject.toml constraints.txt | $(BIN)/python
	$(BIN)/pip install -q $(PINS) -e '.[dev,cluster]'
	touch $@ .venv/.run

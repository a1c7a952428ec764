PYTHON ?= python3
BIN := .venv/bin
# The pins were resolved for Python 3.11; a later Python takes the newest releases that fit it.
PINS = $(shell $(PYTHON) -c "import sys; print('-c constraints.txt' * (sys.version_info < (3, 12)))")

# It lies inside .venv, so that git and the linters pass over it.
LOWEST := .venv/lowest
# Between them, these tests use every dependency.
LOWEST_TESTS := tests/core/test_histogram.py tests/datasets/tables/test_table.py \
	tests/demo/test_bot.py::test_the_commands_help_explains_the_switches \
	tests/monitor/test_gpu.py tests/monitor/test_processes.py tests/record/test_formats.py \
	tests/report/test_exporter.py tests/report/test_page.py tests/run/cluster \
	tests/scenario/test_load.py tests/standard/test_rating.py tests/studies/test_compare.py \
	tests/targets/kinds/test_grpc.py tests/targets/kinds/test_socketio.py \
	tests/targets/kinds/test_websocket.py tests/targets/test_mapping.py tests/targets/transport

HOST_TOO_BUSY := since the tester was the limit|测试工具成为瓶颈

.PHONY: demo install-dev test lint test-accuracy test-lowest test-slow test-real

demo: .venv/.run
	$(BIN)/loadeval soak --demo --duration 30s

install-dev: .venv/.dev $(LOWEST)/.installed

# Many tests wait on servers, so four run at once even on two cores. They start the command hundreds
# of times, so it is compiled first, and kept from starting numpy's threads each time.
# On so busy a host, a run may rightly refuse to judge its latency. Only such a test is run again.
test: .venv/.dev
	$(BIN)/python -m compileall -q loadeval tests benchmarks
	OPENBLAS_NUM_THREADS=1 $(BIN)/pytest -q -n 4 --reruns 2 --only-rerun '$(HOST_TOO_BUSY)'

test-accuracy: .venv/.dev
	OPENBLAS_NUM_THREADS=1 $(BIN)/pytest -q -n 2 -m accuracy

lint: .venv/.dev
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

test-lowest: $(LOWEST)/.installed
	$(LOWEST)/bin/pytest -q -n 3 $(LOWEST_TESTS)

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

# Some of the oldest releases have no wheels for a later Python, so PYTHON should be 3.11 here.
$(LOWEST)/.installed: pyproject.toml scripts/lowest.py | $(BIN)/python
	$(PYTHON) -m venv --clear $(LOWEST)
	$(PYTHON) scripts/lowest.py > $(LOWEST)/constraints.txt
	$(LOWEST)/bin/pip install -q -c $(LOWEST)/constraints.txt -e '.[test,cluster,grpc,socketio]'
	touch $@

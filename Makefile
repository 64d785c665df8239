PYTHON ?= python3
BIN := .venv/bin
SOURCE := schemas agents projections streams retold
INSTALL := $(BIN)/python -m pip install --quiet --disable-pip-version-check --constraint constraints.txt

.PHONY: install demo bench programs test test-long test-models lint kafka kafka-stop schemas constraints

install: .venv/.installed

demo: install
	@$(BIN)/retold demo

test:
	@$(MAKE) --no-print-directory --jobs 2 lint programs
	$(BIN)/python -m pytest --numprocesses 2 --dist worksteal -m "not long"

# The slowest tests, and the further cases of slow ones, which would take `test` past 20 minutes.
test-long: .venv/.developing programs
	$(BIN)/python -m pytest --numprocesses 2 --dist worksteal -m long

# For the tests. Where there is no apt, install Chromium and PgBouncer yourself, and put them on PATH.
programs:
	@command -v chromium >/dev/null || command -v chromium-browser >/dev/null || missing=chromium; \
	PATH="$$PATH:/usr/sbin" command -v pgbouncer >/dev/null || missing="$$missing pgbouncer"; [ -z "$$missing" ] || { \
	  as_root=$$([ $$(id -u) = 0 ] || echo sudo); $$as_root apt-get update -qq && \
	  $$as_root env DEBIAN_FRONTEND=noninteractive apt-get install -qq --no-install-recommends $$missing >/dev/null; }

bench: .venv/.developing
	$(BIN)/python -m benchmarks $(ARGS)

# Several gigabytes of torch, so not part of `test`.
test-models: .venv/.developing
	$(BIN)/python -m venv .venv/models
	.venv/models/bin/pip install --quiet --editable '.[dev,models]'
	.venv/models/bin/python -m pytest tests/projections/search/extra_models.py

lint: .venv/.developing
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy -p retold -p infra -p benchmarks -p examples
	$(BIN)/lint-imports

kafka: install
	@$(BIN)/python -m infra.kafka start

kafka-stop: install
	@$(BIN)/python -m infra.kafka stop

schemas: install
	$(BIN)/python -m retold.schemas.publish schemas/json

# Pins the newest versions that pyproject.toml allows. On a Mac pip chooses two of them, which have dropped older Macs.
constraints:
	set -e; fresh=$$(mktemp -d); $(PYTHON) -m venv $$fresh; $$fresh/bin/pip install --quiet '.[dev,openai]'; \
	$$fresh/bin/pip list --format freeze --exclude retold --exclude pip --exclude setuptools \
	| sed -E '/^(cryptography|onnxruntime)==/s/$$/; sys_platform != "darwin"/' > constraints.txt; rm -r $$fresh

$(BIN)/python:
	@$(PYTHON) -c 'import sys; sys.exit(sys.version_info < (3, 11) and "Retold needs Python 3.11 or later: make PYTHON=python3.11")'
	$(PYTHON) -m venv .venv || { rm -rf .venv; exit 1; }

.venv/.installed: pyproject.toml constraints.txt | $(BIN)/python
	$(INSTALL) --editable .
	@$(BIN)/python -m compileall -q $(SOURCE)
	@touch $@

.venv/.developing: pyproject.toml constraints.txt | $(BIN)/python
	$(INSTALL) --editable '.[dev,openai]'
	@$(BIN)/python -m compileall -q $(SOURCE)
	@touch $@ .venv/.installed

PYTHON ?= python3
BIN := .venv/$(if $(filter Windows_NT,$(OS)),Scripts,bin)
INSTALL := $(BIN)/python -m pip install --quiet --constraint constraints.txt

.PHONY: demo test lint wheel-check

demo: .venv/installed
	$(BIN)/casa sim $(ARGS)

test: .venv/installed-dev
	OMP_NUM_THREADS=1 OPENBLAS_NUM_THREADS=1 $(BIN)/python -m pytest --numprocesses 2 --dist loadfile $(ARGS)

# mypy and import-linter need the folders laid out as they are imported, so they get a tree of links.
lint: .venv/installed-dev
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	rm -rf .links && mkdir -p .links/casa
	ln -s $(addprefix $(CURDIR)/,$(filter-out %/__pycache__,$(wildcard casa/*)) knowledge_sources launch models sim) .links/casa/
	cd .links && ../$(BIN)/mypy --config-file ../pyproject.toml --cache-dir ../.mypy_cache --package casa
	cd .links && PYTHONPATH=. ../$(BIN)/lint-imports ../pyproject.toml --no-cache

wheel-check:
	PYTHON=$(PYTHON) bash scripts/check_wheel.sh

.venv/installed: pyproject.toml constraints.txt
	$(PYTHON) -m venv .venv
	$(INSTALL) --editable .
	touch $@

.venv/installed-dev: .venv/installed
	$(INSTALL) --editable '.[cluster,dev,report,ros,tagger,train]'
	touch $@

PYTHON ?= python$(shell cat .python-version)
BIN := .venv/$(if $(filter Windows_NT,$(OS)),Scripts,bin)
INSTALL := $(BIN)/python -m pip install --quiet --constraint constraints.txt

.PHONY: demo test test-tools compiled lint docs generated links wheel-check

demo: .venv/installed
	$(BIN)/casa sim $(ARGS)

test: .venv/installed-dev
	OMP_NUM_THREADS=1 OPENBLAS_NUM_THREADS=1 $(BIN)/python -m pytest --numprocesses 2 --dist loadfile $(ARGS)

# What the tests of ROS and of stream addresses need: rclpy and an RTSP server. It takes Linux and micromamba.
test-tools: .tools/installed

# The first start compiles the filters. After this, no test spends its patience on that.
compiled: .venv/installed-dev
	$(BIN)/casa sim --fast --duration 10 --json >/dev/null

lint: .venv/installed-dev links
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	cd .links && ../$(BIN)/mypy --config-file ../pyproject.toml --cache-dir ../.mypy_cache --package casa
	cd .links && PYTHONPATH=. ../$(BIN)/lint-imports ../pyproject.toml --no-cache

docs: .venv/installed-dev links
	$(BIN)/python -m mkdocs build --strict

# What the manual takes from the code. A test fails if the schema or the keys are out of date.
generated: .venv/installed-dev
	$(BIN)/python scripts/write_schema.py >docs/records.schema.json
	$(BIN)/python scripts/write_recipe_keys.py >docs/recipes.md
	$(BIN)/python scripts/refresh_tutorial.py

# Two trees of links. Tools that read the code without running it need the folders laid out as they are imported, and
# the site needs its pages laid out as in the repository, so that the same links work in both.
links:
	rm -rf .links && mkdir -p .links/casa .links/manual/models
	ln -s $(addprefix $(CURDIR)/,$(filter-out %/__pycache__,$(wildcard casa/*)) knowledge_sources launch models sim) .links/casa/
	ln -s $(addprefix $(CURDIR)/,README.md CHANGELOG.md deploy docs examples) .links/manual/
	ln -s $(CURDIR)/models/shipped .links/manual/models/

wheel-check:
	PYTHON=$(PYTHON) bash scripts/check_wheel.sh

.venv/installed: pyproject.toml constraints.txt
	$(PYTHON) -m venv .venv
	$(INSTALL) --editable .
	touch $@

.venv/installed-dev: .venv/installed
	$(INSTALL) --editable '.[cluster,dev,docs,report,ros,tagger,train]'
	touch $@

# The oldest Python that a supported ROS 2 has, so that the node is tested apart from casa's own.
.tools/installed: tests/ros/requirements.txt
	rm -rf .tools
	micromamba create --quiet --yes --prefix $(CURDIR)/.tools --channel conda-forge python=3.10 pip mediamtx=1.17.1
	.tools/bin/python -m pip install --quiet --no-deps --no-compile --requirement $<
	touch $@

# The interpreter is the one in .python-version, whatever python3 is. PYTHON=PATH says where it is.
VENV ?= .venv
BIN := $(VENV)/bin

.PHONY: demo test lint test-systemd always

demo: $(VENV)/.base
	$(BIN)/whitebox demo

# Many tests wait for a server or a trial, so three workers keep two cores busy.
test: $(VENV)/.dev
	$(BIN)/pytest -n 3 --dist loadfile $(PYTEST_FLAGS)

lint: $(VENV)/.dev
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

# Boots Debian 12 under qemu, and installs, upgrades and removes the service there. It needs
# qemu-system-x86, and to build its image the first time mmdebstrap, micromamba, root and the network.
test-systemd:
	tests/systemd/run

# A virtualenv that another Python made, or whose Python is gone, is made anew.
$(VENV)/pyvenv.cfg: always
	@$(BIN)/python -c 'import sys, pip; sys.exit("%d.%d" % sys.version_info[:2] != sys.argv[1])' \
	    "$$(cat .python-version)" 2>/dev/null || { \
	    pythons=$$(tools/find-python) && \
	    "$$(echo "$$pythons" | head -n 1)" -m venv $(if $(wildcard $@),--clear) $(VENV); }

$(VENV)/.base: pyproject.toml $(VENV)/pyvenv.cfg
	$(BIN)/python -m pip install --quiet --editable .
	@touch $@

$(VENV)/.dev: pyproject.toml $(VENV)/pyvenv.cfg
	$(BIN)/python -m pip install --quiet --editable '.[topn,postgres,spark,delta,iceberg,hudi,excel,dev,bench]'
	@touch $@ $(VENV)/.base

PYTHON ?= python3
BIN := .venv/bin
READY := .venv/.ready

releases = $(shell awk '$$1 == "$(1)" { print ".clis/" $$1 "-" $$3 "/" $$1 }' clients/releases.txt)
CLAUDES := $(call releases,claude)
CODEXES := $(call releases,codex)
NEWEST := $(lastword $(CLAUDES)) $(lastword $(CODEXES))
WITH_CLIS := HARNESS_CLAUDE="$(CURDIR)/$(lastword $(CLAUDES))" HARNESS_CODEX="$(CURDIR)/$(lastword $(CODEXES))"
SANDBOX := $(if $(filter Darwin,$(shell uname)),srt,bwrap socat) curl git
PACKAGES := .packages/registry

# pip compiles nothing, which saves a minute, so Python must keep what it compiles.
unexport PYTHONDONTWRITEBYTECODE

.PHONY: demo test quick lint docs bench setup clis

demo: $(READY) $(NEWEST)
	$(WITH_CLIS) $(BIN)/harness demo

# Many tests wait on a process, so three workers keep two cores busy.
test: setup
	@for name in $(SANDBOX); do command -v $$name >/dev/null || \
		echo "$$name is missing, so agent trials are not tested. See docs/confinement.md."; done
	@for name in go cargo; do command -v $$name >/dev/null || \
		echo "$$name is missing, so its kind of project is not tested. See docs/toolchains.md."; done
	$(BIN)/pytest -n 3 --dist loadfile

quick: $(READY)
	$(BIN)/pytest -n 2 -m "not (cli or browser or slow)"

lint: $(READY)
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	cd harness/examples/readback && MYPYPATH="$(CURDIR)" "$(CURDIR)/$(BIN)/mypy" --strict \
		--explicit-package-bases --cache-dir "$(CURDIR)/.mypy_cache" *.py
	$(BIN)/lint-imports

# The parts of the manual that are made from the code.
docs: $(READY)
	$(BIN)/python tests/command_list.py
	PYTHONPATH=tests $(BIN)/python tests/report/test_summary_schema.py

bench: $(READY) $(NEWEST) .bench/bin/inspect
	$(BIN)/python benchmarks/run.py $(PARTS)

setup: $(READY) clis $(PACKAGES)

clis: $(CLAUDES) $(CODEXES)

$(READY): pyproject.toml constraints.txt
	$(PYTHON) -m venv .venv
	$(BIN)/pip install --quiet --disable-pip-version-check --no-compile -c constraints.txt -e ".[dev]"
	touch $@

$(PACKAGES): tests/packages.sh | $(READY)
	tests/packages.sh

.clis/%:
	clients/install.sh $(*D)

# The peer that the benchmark compares with, kept apart from the project's own dependencies.
.bench/bin/inspect:
	$(PYTHON) -m venv .bench
	.bench/bin/pip install --quiet --disable-pip-version-check inspect-ai==0.3.298

VERSION := $(shell cat .python-version)
PYTHON ?= python$(VERSION)
CORES ?= all
CONFIG ?=
BIN := .venv/bin

.PHONY: run test lint lint-scripts format-scripts verify fuzz test-studies test-slow test-install test-slurm test-conda test-browser format benchmark lock

run: .venv/installed
	$(BIN)/gxeflow run --cores $(CORES) $(if $(CONFIG),--configfile "$(CONFIG)")

test: lint
	OMP_NUM_THREADS=1 $(BIN)/pytest --numprocesses 2 --dist loadfile

# The whole studies that do not fit into `make test`'s ten minutes.
test-studies: .venv/installed-dev
	OMP_NUM_THREADS=1 $(BIN)/pytest --numprocesses 2 --dist loadfile -m studies

# Statistical checks of the samplers, too slow for every change.
verify: .venv/installed-dev
	OMP_NUM_THREADS=1 $(BIN)/pytest --numprocesses 2 -m slow

# One case of each of those, with its fewest replicates, so that none breaks unnoticed.
test-slow: .venv/installed-dev
	OMP_NUM_THREADS=1 $(BIN)/pytest --numprocesses 2 -m slow --smallest

# Mutated files for each parser, SECONDS at a time.
SECONDS ?= 600
fuzz: .venv/installed-dev
	OMP_NUM_THREADS=1 $(BIN)/python tests/fuzz/run.py $(SECONDS) $(PARSERS)

# These need more of the machine; docs/architecture.md says what each needs.
test-install test-slurm test-conda test-browser: test-%: .venv/installed-dev
	$(BIN)/pytest -m $*

lint: .venv/installed-dev
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	PATH="$(CURDIR)/$(BIN):$$PATH" snakefmt --check Snakefile workflow
	$(BIN)/snakemake --lint
	$(BIN)/lint-imports --no-cache
	$(BIN)/mypy

# Lints and format-checks the page's scripts; needs Node.js.
BIOME := npx --yes @biomejs/biome@2.6.13
lint-scripts:
	$(BIOME) ci --error-on-warnings

format-scripts:
	$(BIOME) check --write

format: .venv/installed-dev
	$(BIN)/ruff format .
	$(BIN)/ruff check --fix .
	PATH="$(CURDIR)/$(BIN):$$PATH" snakefmt Snakefile workflow

# Times gxeflow beside its peers. SUITES narrows the run; see docs/benchmarks.md.
benchmark: .venv/installed-dev .peers/r .peers/janusx .peers/keras
	$(BIN)/python tests/benchmarks/run.py $(SUITES)

.peers/r:
	micromamba create --yes --quiet --prefix "$(CURDIR)/$@" --channel conda-forge r-bglr r-rrblup

.peers/janusx:
	$(PYTHON) -m venv $@
	$@/bin/pip install --quiet janusx

# TensorFlow 2.22 fails to import under numpy 2.6.
.peers/keras:
	$(PYTHON) -m venv $@
	$@/bin/pip install --quiet tensorflow-cpu 'numpy<2.6'

# Pins the dependencies of pyproject.toml again; needs uv.
COMPILE := uv pip compile --quiet --upgrade --universal --python-version $(VERSION) --no-header --no-annotate
lock:
	$(COMPILE) pyproject.toml -o envs/requirements.txt
	$(COMPILE) pyproject.toml --extra dev -c envs/requirements.txt -o envs/requirements-dev.txt

# The pins are complete. pip would compile on one core, the libraries' own tests too.
INSTALL := $(BIN)/pip install --quiet --no-deps --no-compile
BYTECODE := $(BIN)/python -W ignore -m compileall -qq -j 0 -x '/(tests|plotly)/' .venv/lib

.venv/pyvenv.cfg: .python-version
	$(PYTHON) -m venv --clear .venv

.venv/installed: .venv/pyvenv.cfg envs/requirements.txt pyproject.toml
	$(INSTALL) --requirement envs/requirements.txt
	$(INSTALL) --editable .
	$(BYTECODE)
	touch $@

.venv/installed-dev: .venv/installed envs/requirements-dev.txt
	$(INSTALL) --requirement envs/requirements-dev.txt
	$(BYTECODE)
	touch $@

PYTHON ?= python3
BIN := .venv/bin
# The portal starts many processes, and each would compile everything again.
unexport PYTHONDONTWRITEBYTECODE
IN_PARALLEL := --numprocesses auto --dist loadgroup --no-loadscope-reorder
# What a failed try left behind, perhaps with another Python, would break the next one.
HALF_MADE = $(wildcard .venv/unfinished)$(if $(wildcard $(BIN)/pip),,no-pip)

.PHONY: run run-aws setup setup-aws setup-checkov setup-dev test test-all test-slow test-aws test-schemas test-install test-image lint drill bench lock

run: setup
	$(BIN)/iacportal up --demo

# `up` installs the AWS provider itself, and can go on where conda-forge has none.
run-aws: setup .venv/installed-aws
	$(BIN)/iacportal up --demo --aws

setup: .venv/installed
	$(BIN)/iacportal tools install

setup-aws: setup .venv/installed-aws
	$(BIN)/iacportal tools install aws=6.46.0

setup-checkov: .venv-checkov/installed

setup-dev: setup
	$(BIN)/iacportal tools install --dev

.venv/installed: requirements.txt pyproject.toml
	@$(PYTHON) -c 'import sys; sys.exit(0 if sys.version_info >= (3, 11) else \
		"iacportal needs Python 3.11 or later. Name one: make PYTHON=python3.12")'
	@$(PYTHON) -c 'import importlib.util, sys; sys.exit(0 if importlib.util.find_spec("ensurepip") else \
		"This Python cannot make a virtual environment. On Debian and Ubuntu, run\n" \
		"  sudo apt install python3-venv\n(python3.%d-venv, if this is not the default Python)." \
		% sys.version_info.minor)'
	$(PYTHON) -m venv $(if $(HALF_MADE),--clear) .venv
	@touch .venv/unfinished
	$(BIN)/pip install --disable-pip-version-check --requirement requirements.txt
	$(BIN)/pip install --disable-pip-version-check --quiet --no-deps --no-build-isolation --editable .
	@rm .venv/unfinished
	touch $@

.venv/installed-aws: requirements-aws.txt .venv/installed
	$(BIN)/pip install --disable-pip-version-check --requirement requirements-aws.txt
	touch $@

# Apart from ours, since its pins differ. It is run once, so compiling all of it would not pay.
.venv-checkov/installed: requirements-checkov.txt
	$(PYTHON) -m venv --clear .venv-checkov
	.venv-checkov/bin/pip install --disable-pip-version-check --quiet --no-compile --requirement $<
	touch $@

lint: .venv/installed
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports --no-logo

test: setup-dev lint
	$(BIN)/pytest $(IN_PARALLEL) -m "not slow"

# Side by side, since each of the last two mostly keeps one core busy.
test-all: test test-slow setup-aws
	$(BIN)/pytest --numprocesses 2 --dist loadfile tests/install tests/aws

test-slow: setup-dev setup-checkov
	$(BIN)/pytest $(IN_PARALLEL) -m slow

test-aws: setup-dev setup-aws
	$(BIN)/pytest tests/aws

# Not part of test-all, since the providers are a large download.
test-schemas: setup-dev
	$(BIN)/iacportal tools install azurerm=4.74.0 google=7.33.0 kubernetes=3.1.0 helm=3.1.2
	$(BIN)/pytest tests/schemas

test-install: setup
	$(BIN)/pytest tests/install

test-image: setup-dev
	$(BIN)/pytest tests/image

drill: setup-dev
	$(BIN)/pytest -q -s tests/drill --full

bench: setup-dev setup-aws
	$(BIN)/pytest -q -s -o addopts= tests/benchmarks

# Pins every package again, after a change to pyproject.toml. Needs uv.
lock:
	uv pip compile --quiet --universal --python-version 3.11 --extra dev --no-header --no-annotate \
		pyproject.toml --output-file requirements.txt
	uv pip compile --quiet --universal --python-version 3.11 --extra aws --no-header --no-annotate \
		--constraint requirements.txt pyproject.toml --output-file requirements-aws.txt

# Needs only Python 3.15 and make. Each target sets up what it uses, in .venv.
PYTHON ?= python3
CORES ?= all
BIN := .venv/bin
BENCHMARKS ?= $(filter-out benchmarks/timing.py benchmarks/scale.py benchmarks/memory.py benchmarks/trial_power.py,$(wildcard benchmarks/*.py))

.PHONY: run test test-slow test-install test-cluster lint format schema bench bench-scale pins

# The default config, or another: make run ARGS="--configfile my.yaml"
run: .venv/requirements.done
	$(BIN)/snakemake --cores $(CORES) $(ARGS)

test: .venv/requirements-dev.done
	$(BIN)/pytest -n auto --dist loadfile -m "not slow and not install and not cluster" $(ARGS)

test-slow: .venv/requirements-dev.done
	$(BIN)/pytest -m slow $(ARGS)

test-install: .venv/requirements-dev.done
	$(BIN)/pytest -m install $(ARGS)

test-cluster: .venv/requirements-dev.done
	$(BIN)/pytest -m cluster $(ARGS)

lint: .venv/requirements-dev.done
	$(BIN)/ruff check
	$(BIN)/ruff format --check
	$(BIN)/snakefmt --check Snakefile workflow
	$(BIN)/lint-imports --no-logo
	$(BIN)/mypy

format: .venv/requirements-dev.done
	$(BIN)/ruff check --fix-only
	$(BIN)/ruff format
	$(BIN)/snakefmt Snakefile workflow

# The default config, its schema and the tables of docs/config.md, from the settings models, and docs/api.md.
schema: .venv/requirements.done
	$(BIN)/python -m turncraft.workflow.config_reference
	$(BIN)/python docs/generate_api.py

bench: .venv/requirements-bench.done
	@set -e; for benchmark in $(BENCHMARKS); do echo "## $$benchmark"; echo; $(BIN)/python $$benchmark; done

bench-scale: .venv/requirements.done
	$(BIN)/python benchmarks/scale.py
	$(BIN)/python benchmarks/memory.py

# After a change of dependencies in pyproject.toml. Needs uv; keeps the pins that still fit.
COMPILE := uv pip compile pyproject.toml --quiet --universal --python-version 3.15 --no-header --no-annotate
CONDA_FILE := workflow/envs/turncraft.yaml
pins:
	$(COMPILE) --extra dev --extra bench -o requirements-bench.txt
	$(COMPILE) --extra dev -c requirements-bench.txt -o requirements-dev.txt
	$(COMPILE) -c requirements-bench.txt -o requirements.txt
	sed '/- pip:/q' $(CONDA_FILE) > $(CONDA_FILE).new
	sed 's/^/      - /' requirements.txt >> $(CONDA_FILE).new
	mv $(CONDA_FILE).new $(CONDA_FILE)

$(BIN)/python:
	@$(PYTHON) -c 'import sys; sys.exit(sys.version_info < (3, 15) and "Python 3.15 or newer is required: make PYTHON=python3.15")'
	$(PYTHON) -m venv .venv

.venv/%.done: %.txt pyproject.toml | $(BIN)/python
	$(BIN)/python -m pip install --quiet --disable-pip-version-check -r $< -e .
	@touch $@

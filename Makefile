PYTHON ?= python3
BIN := .venv/bin

.PHONY: run test lint resolve examples

run: .venv/requirements.txt
	$(BIN)/python -m kgc_core app

test: .venv/requirements-dev.txt
	$(BIN)/python -m pytest -n 2

lint: .venv/requirements-dev.txt
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

resolve: .venv/requirements-dev.txt
	$(BIN)/python -m scripts.check_requirements

examples: .venv/requirements.txt
	$(BIN)/python -m scripts.build_examples

$(BIN)/python:
	$(PYTHON) -m venv .venv

# A copy of a requirements file marks it as installed.
.venv/%.txt: %.txt requirements.txt pyproject.toml | $(BIN)/python
	$(BIN)/python -m pip install -r $<
	cp $< $@

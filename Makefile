PYTHON ?= python3
BIN := .venv/bin

.PHONY: run test lint

run: .venv/installed
	$(BIN)/python app.py

test: .venv/installed-dev
	@(command -v chromium || command -v chromium-browser || command -v google-chrome) >/dev/null \
		|| $(BIN)/playwright install chromium || echo "No Chromium could be had, so the tests of the page will be skipped."
	$(BIN)/python -m pytest

lint: .venv/installed-dev
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy --strict

.venv/installed: requirements.txt pyproject.toml constraints.txt
	$(PYTHON) -m venv .venv
	$(BIN)/python -m pip install --quiet --constraint constraints.txt --editable .
	touch $@

.venv/installed-dev: .venv/installed
	$(BIN)/python -m pip install --quiet --constraint constraints.txt --editable ".[dev,int8,ray]"
	touch $@

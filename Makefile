PYTHON ?= python3
BIN := .venv/bin

.PHONY: run test lint wheel-check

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
	cd .ci/types && ../../$(BIN)/lint-imports ../../pyproject.toml --no-cache

wheel-check: .venv/installed-dev
	$(BIN)/python .ci/check_wheel.py

.venv/installed: requirements.txt pyproject.toml constraints.txt
	$(PYTHON) install.py .
	touch $@

.venv/installed-dev: .venv/installed
	$(BIN)/python install.py ".[dev,int8,ray]"
	touch $@

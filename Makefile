PYTHON ?= python3
BIN := .venv/bin

.PHONY: demo test lint docs bench

demo: .venv/.ready
	mkdir -p build
	$(BIN)/latentia fit examples/us_gdp.csv --column growth --time quarter \
		--out build/states.csv --save build/model.toml --plot build/regimes.png

# The workbench's tests share one server. Without Chromium, they say what they left out.
test: lint
	$(BIN)/pytest -q -n 2 --ignore tests/gui
	$(BIN)/pytest -q -rfEs tests/gui

lint: .venv/.dev
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy

docs: .venv/.dev
	NO_MKDOCS_2_WARNING=1 $(BIN)/mkdocs build

bench: .venv/.peers
	$(BIN)/python -m benchmarks

.venv/.ready: pyproject.toml
	$(PYTHON) -m venv .venv
	$(BIN)/pip install --quiet --editable .
	touch $@

.venv/.dev .venv/.peers: .venv/.%: .venv/.ready
	$(BIN)/pip install --quiet --editable '.[$*]'
	touch $@

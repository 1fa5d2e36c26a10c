PYTHON ?= python3
BIN := .venv/bin
KERNELS := src/sketchlearn/kernels

.PHONY: demo test

demo: .venv/core
	mkdir -p build
	$(BIN)/sketchlearn sketch examples/data/flights.csv.gz -o build/flights.sketch
	$(BIN)/sketchlearn fit kmeans build/flights.sketch -k 6 --standardize -o build/clusters.json

test: .venv/test .venv/kernels
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/pytest -q -n 2

$(BIN)/pip:
	$(PYTHON) -m venv .venv

.venv/core: pyproject.toml | $(BIN)/pip
	$(BIN)/pip install -q -e .
	touch $@

.venv/test: pyproject.toml | $(BIN)/pip
	$(BIN)/pip install -q -e ".[test]"
	touch $@

# Numba's cache does not notice a change to a callee in another file.
.venv/kernels: $(wildcard $(KERNELS)/*.py) | $(BIN)/pip
	rm -rf $(KERNELS)/__pycache__
	touch $@

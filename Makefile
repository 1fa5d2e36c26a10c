PYTHON ?= python3
BIN := .venv/bin

# Python compiles the modules that are used, and keeps them. For pip to compile all takes a minute.
unexport PYTHONDONTWRITEBYTECODE

.PHONY: bench demo gallery lint simulated-gpu test

demo: .venv/plot
	mkdir -p build
	$(BIN)/sketchlearn sketch examples/data/flights.csv.gz -o build/flights.sketch
	$(BIN)/sketchlearn info build/flights.sketch
	$(BIN)/sketchlearn fit kmeans build/flights.sketch -k 6 --standardize -o build/clusters.json
	$(BIN)/sketchlearn fit kmeans build/flights.sketch -k 4 --standardize \
		--columns distance,dep_delay,carrier,origin
	$(BIN)/sketchlearn report build/flights.sketch -k 6 -o build/flights.html

test: .venv/test
	$(MAKE) -j 2 lint simulated-gpu
	$(BIN)/pytest -q -rs -n 2

lint: .venv/test
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy

simulated-gpu: .venv/test
	NUMBA_ENABLE_CUDASIM=1 $(BIN)/pytest -q tests/execution/test_cuda.py

gallery: .venv/test
	$(BIN)/python examples/gallery

# These two variables, where a machine sets them, hold the peers to older instructions.
bench: .venv/bench
	for script in $$(grep -l __main__ benchmarks/*.py); do \
		env -u OPENBLAS_CORETYPE -u OPENBLAS_L2_SIZE $(BIN)/python $$script || exit; \
	done

$(BIN)/pip:
	$(PYTHON) -m venv .venv

.venv/plot .venv/test .venv/bench: .venv/%: pyproject.toml | $(BIN)/pip
	$(BIN)/pip install -q --no-compile -e ".[$*]"
	touch $@

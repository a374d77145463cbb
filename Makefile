PYTHON ?= python3
BIN := .venv/bin
INSTALL := $(BIN)/python -m pip install --quiet --constraint constraints.txt --editable
HEADLESS := $(if $(DISPLAY)$(WAYLAND_DISPLAY)$(filter Darwin,$(shell uname)),,yes)
XVFB := $(if $(HEADLESS),xvfb-run -a -s "-screen 0 1400x900x24")

.PHONY: run test lint bench screenshots dist clean

run: .venv/.has-all
ifdef HEADLESS
	@echo "There is no display, so the sample is restored to a file."
	$(BIN)/napari-restore lpg-pca sample_data/cells.ome.tif -o restored-sample.tif --overwrite
else
	scripts/system-packages.sh
	$(BIN)/python -m napari_restore.gui.demo
endif

test: .venv/.has-dev
	scripts/system-packages.sh $(if $(HEADLESS),xvfb xauth)
	$(XVFB) $(BIN)/python -m pytest $(ARGS)

lint: .venv/.has-dev
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports
	$(BIN)/npe2 validate napari.yaml --imports

# blur-detector asks for opencv-python, whose own Qt would clash with napari's.
bench: .venv/.has-bench
	$(BIN)/python -m pip install --quiet --no-deps blur-detector==0.0.6
	$(BIN)/python -m benchmarks $(DATA) $(ARGS)

screenshots: .venv/.has-dev
	$(XVFB) $(BIN)/python scripts/screenshots.py

dist: .venv/.has-dev
	rm -rf dist
	$(BIN)/python -m build
	$(BIN)/twine check --strict dist/*
	$(BIN)/python -m zipfile --extract dist/*.whl dist/wheel
	$(BIN)/npe2 validate dist/wheel/napari_restore/napari.yaml
	rm -r dist/wheel

# Compiled kernels are cached beside the bytecode.
clean:
	find src -name __pycache__ -prune -exec rm -r {} +

.venv/.has-%: pyproject.toml constraints.txt
	test -x $(BIN)/pip || $(PYTHON) -m venv .venv
	$(INSTALL) ".[all,$*]"
	touch $@

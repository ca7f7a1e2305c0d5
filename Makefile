# make demo    train and test the pose model; the report is runs/pose/report.html
# make test    run the tests
# make lint    ruff, mypy and import-linter
# make check-gpu    compare training, scoring and rendering on the GPU with the CPU
# Add EXTRAS=blender,scans for the bpy wheel and Open3D.
PYTHON ?= python3
EXTRAS ?=
BIN := .venv/bin
comma := ,
WANTED := dev$(if $(EXTRAS),$(comma)$(EXTRAS))
STAMP := .venv/installed-$(WANTED)

.PHONY: install demo test lint check-gpu

install: $(STAMP)

$(STAMP): pyproject.toml constraints.txt
	test -x $(BIN)/python || $(PYTHON) -m venv .venv
	$(BIN)/python -m pip install --constraint constraints.txt --editable ".[$(WANTED)]"
	touch $@

demo: install
	$(BIN)/headforge run pose

# Two processes share the cores, so idle threads must not spin.
test: install
	OMP_WAIT_POLICY=passive OPENBLAS_NUM_THREADS=1 $(BIN)/python -m pytest --numprocesses 2 --dist loadfile

lint: install
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

check-gpu: install
	$(BIN)/python eval/check_gpu.py

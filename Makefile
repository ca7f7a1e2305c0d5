# make demo    train and test the pose model; the report is runs/pose/report.html
# make test    run the tests
# make lint    ruff, mypy and import-linter
# make check-gpu    compare training, scoring and rendering on the GPU with the CPU
# Add EXTRAS=blender,scans for the bpy wheel and Open3D.
PYTHON ?= python$(shell cat .python-version)
EXTRAS ?=
BIN := .venv/bin
comma := ,
WANTED := $(subst $(comma)blender,,dev$(if $(EXTRAS),$(comma)$(EXTRAS)))
STAMP := .venv/installed-$(WANTED)
# A bpy wheel fits only its Blender's own Python, so it gets an environment of its own.
BPY_VERSION := 5.3.1
BPY_PYTHON ?= PYENV_VERSION=3.13 python3.13
BPY_STAMP := .venv/bpy/installed-$(BPY_VERSION)

.PHONY: install demo test lint check-gpu

install: $(STAMP) $(if $(findstring blender,$(EXTRAS)),$(BPY_STAMP))

$(STAMP): pyproject.toml constraints.txt
	$(BIN)/python -c "import sys; sys.exit(sys.version_info < (3, 14))" 2>/dev/null || $(PYTHON) -m venv --clear .venv
	$(BIN)/python -m pip install --constraint constraints.txt --editable ".[$(WANTED)]"
	touch $@

$(BPY_STAMP): | $(STAMP)
	$(BPY_PYTHON) -m venv .venv/bpy
	.venv/bpy/bin/python -m pip install bpy==$(BPY_VERSION)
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

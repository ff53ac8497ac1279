PYTHON ?= python3
BIN := .venv/bin
FIRST ?= 200
COUNT ?= 1000
SLOW := tests/random_programs tests/test_kernel_benchmark.py tests/integrations \
	tests/driver/faults tests/driver/commands/test_verify.py tests/plugins/dask_executor \
	tests/plugins/weights tests/plugins/sparse/library tests/plugins/sparse/test_sweep.py \
	tests/plugins/spirv/test_whole_programs.py tests/plugins/spirv/test_emitter.py \
	tests/plugins/amd/test_programs.py tests/plugins/matmul/test_configuration.py

.PHONY: demo test test-slow test-torch random lint docs setup

demo: setup
	$(BIN)/gpubuild run -C templates/executable

test: setup
	$(BIN)/pytest -n auto $(addprefix --ignore=,$(SLOW) tests/torch_ops)

test-slow: setup
	$(BIN)/pytest -n auto $(SLOW)

test-torch: setup
	$(BIN)/pip install --quiet torch==2.13.0
	$(BIN)/pytest tests/torch_ops

random: setup
	PYTHONPATH=tests $(BIN)/python -m random_programs --first $(FIRST) --count $(COUNT)

lint: setup
	$(BIN)/ruff check
	$(BIN)/ruff format --check
	$(BIN)/mypy
	$(BIN)/python .ci/import_rules.py
	$(BIN)/python .ci/c_imports.py

docs: setup
	$(BIN)/python docs/generate.py
	$(BIN)/python docs/generate_plugin_api.py

# Without bytecode, which an editable install does not make, every build starts slower.
setup: .venv/installed
	@$(BIN)/python -m compileall -q gpubuild plugins

.venv/installed: pyproject.toml
	$(PYTHON) -m venv .venv
	$(BIN)/pip install --quiet --editable '.[dev]'
	touch $@

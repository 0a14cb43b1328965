PYTHON ?= python3
export PATH := $(CURDIR)/.venv/bin:$(PATH)

PROCESS_TESTS = tests/scopes tests/commands/test_run.py tests/host/test_launch.py tests/host/test_library.py \
	tests/host/test_redirection.py tests/clients/test_wrapper.py

.PHONY: test test-like-macos lint docs demo bench stress

test: .venv/test.installed
	.venv/bin/pytest -n 2 $(PYTEST_ARGS)

# The process tests once more, in an environment whose Python hides what only Linux has.
test-like-macos: .venv/test.installed
	.venv/bin/python tests/support/like_macos.py .venv-like-macos
	.venv-like-macos/bin/python -m pytest -n 2 $(PROCESS_TESTS) $(PYTEST_ARGS)

lint: .venv/lint.installed
	.venv/bin/ruff check .
	.venv/bin/ruff format --check .
	.venv/bin/pyright
	.venv/bin/lint-imports

docs: .venv/test.installed
	.venv/bin/python docs/generate.py

demo: .venv/core.installed
	@sh examples/demo.sh

stress: .venv/test.installed
	STRESS=1 .venv/bin/pytest -n 2 tests/stress tests/delivery tests/archive/test_notices.py tests/commands/test_undo_law.py tests/masking \
		tests/clients/test_setup_properties.py tests/clients/test_wrapper_transparency.py $(PYTEST_ARGS)

# From a wheel, in an environment of its own: an editable install starts more slowly.
bench:
	$(PYTHON) -m venv .venv-bench
	rm -rf build
	.venv-bench/bin/python -m pip install --quiet '.[mcp,s3]'
	.venv-bench/bin/python benchmarks/speed.py $(if $(LOGS),--logs $(LOGS)) $(BENCH_ARGS)

.venv/bin/python:
	$(PYTHON) -m venv .venv

.venv/core.installed: pyproject.toml | .venv/bin/python
	.venv/bin/python -m pip install --quiet --editable .
	touch $@

.venv/%.installed: pyproject.toml | .venv/bin/python
	.venv/bin/python -m pip install --quiet --editable '.[$*]'
	touch $@

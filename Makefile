PYTHON ?= python3
export PATH := $(CURDIR)/.venv/bin:$(PATH)

PROCESS_TESTS = tests/scopes tests/commands/test_run.py tests/host/test_launch.py tests/host/test_library.py \
	tests/host/test_redirection.py tests/clients/test_wrapper.py tests/commands/test_filters.py
STRESS_TESTS = tests/stress tests/delivery tests/archive/test_notices.py tests/commands/test_undo_law.py tests/masking \
	tests/clients/test_setup_properties.py tests/clients/test_wrapper_transparency.py tests/views/test_truth.py
QUICK_TIER = -n 2 -m 'not slow' $(PYTEST_ARGS)

.PHONY: help test test-all test-slow test-like-macos coverage lint docs demo bench stress

help:
	@echo 'make test       the quick tier of tests, in about three minutes'
	@echo 'make test-all   every test: test, test-slow and test-like-macos'
	@echo 'make coverage   the quick tier, and the lines that it runs'
	@echo 'make stress     crash and property tests at full length; SEED=N repeats a run'
	@echo 'make lint       ruff, pyright and import-linter'
	@echo 'make docs       write the generated parts of the docs'
	@echo 'make demo       a short tour'
	@echo 'make bench      the speed table'

test: .venv/test.installed
ifdef COVERAGE
	rm -rf .coverage-data
	.venv/bin/coverage run -m pytest $(QUICK_TIER)
	.venv/bin/coverage combine --quiet
	.venv/bin/coverage report
else
	.venv/bin/pytest $(QUICK_TIER)
endif

test-all: test test-slow test-like-macos

test-slow: .venv/test.installed
	.venv/bin/pytest -n 2 -m slow $(PYTEST_ARGS)

# The process tests once more, in an environment whose Python hides what only Linux has.
test-like-macos: .venv/test.installed
	.venv/bin/python tests/support/like_macos.py .venv-like-macos
	.venv-like-macos/bin/python -m pytest -n 2 $(PROCESS_TESTS) $(PYTEST_ARGS)

coverage:
	$(MAKE) test COVERAGE=1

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
	@seed=$(or $(SEED),$$(.venv/bin/python -c 'import random; print(random.randrange(10**9))')); \
	repeat="To repeat this run: make stress SEED=$$seed"; echo "$$repeat"; trap 'echo "$$repeat"' EXIT; \
	STRESS=1 SEED=$$seed .venv/bin/pytest -n 2 --hypothesis-seed=$$seed $(STRESS_TESTS) $(PYTEST_ARGS)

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

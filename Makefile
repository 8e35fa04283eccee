# Every target does its own set-up, in .venv.
#
#   make demo [FILE=path]    look up the words of a text, then run the conformance suite
#   make test                run the tests and the conformance suite, except the slow tests
#   make test-slow           run the tests marked slow
#   make test-extras         install torch and the like, and run the tests that need them
#   make docs                build the manual and the reference as a site, in build/docs/html
#   make test-docs           build that site, and test it
#   make sanitize            run all the tests and the suite, built with ASan, UBSan and bounds checks
#   make lint                check style, types, layers, and that the generated files are current
#   make fuzz [FOR=seconds]  fuzz each parser, by default for ten minutes
#   make platforms           try wheels on other Pythons, clang, aarch64 and the oldest NumPy
#   make generate            rewrite the generated files from spec/
#   make tensorflow          compare mapkit with TensorFlow, Keras, XLA and LiteRT, which it installs
#   make record              record the results of TensorFlow, XLA and LiteRT in conformance/
#   make bench [ONLY=names]  time mapkit against its peers (installs them); all draw the chart
#   make build               compile what changed in pyx/ and install mapkit, editable
#   make clean               remove .venv and everything built
#
# PYTHON=python3.13 chooses the interpreter; .venv then keeps it until another is chosen.

BIN := .venv/bin
PIP := $(BIN)/python -m pip --disable-pip-version-check --quiet
# A replaced worker would run the test that crashed or hung again, so none is replaced.
ON_EVERY_CORE := --numprocesses logical --maxprocesses 8 --dist loadfile --no-loadscope-reorder \
	--max-worker-restart 0
# Its own requirements name the GPU build of FBGEMM, so the extras list what it needs.
TORCHREC := torchrec==1.9.2
PYTHON ?= $(shell test -x $(BIN)/python && echo $(BIN)/python || echo python3)

# These reach the shell through the environment, so that neither it nor make interprets them.
override FILE := $(value FILE)
override ONLY := $(value ONLY)
export FILE ONLY
# pip is told not to compile whole packages, so Python must keep what it compiles on import.
unexport PYTHONDONTWRITEBYTECODE

# A virtual environment is tied to its interpreter and its path, so its stamp is named after both.
VENV := .venv/made-$(shell "$(PYTHON)" -c \
	'import os, sys; print(sys.version, sys.base_prefix, os.getcwd())' | cksum | cut -d ' ' -f 1)

LIST_REQUIREMENTS := import sys, tomllib; \
	file = tomllib.load(open("pyproject.toml", "rb")); project = file["project"]; \
	extra = project["optional-dependencies"].get(sys.argv[1], ()); \
	print(*file["build-system"]["requires"], *project["dependencies"], *extra, sep="\n")

.PHONY: build demo test test-slow test-extras docs test-docs sanitize fuzz platforms lint generate \
	tensorflow record bench clean
.NOTPARALLEL:

build: .venv/built

demo: build
	$(BIN)/python examples/demo.py $${FILE:+-- "$$FILE"}
	$(BIN)/mapkit conformance

test: build .venv/has-test
	$(BIN)/python -m pytest -m "not slow" $(ON_EVERY_CORE)

test-slow: build .venv/has-test
	$(BIN)/python -m pytest -m slow $(ON_EVERY_CORE)

test-extras: build .venv/has-test .venv/has-test-extras
	$(BIN)/python -m pytest tests -m needs --no-skips $(ON_EVERY_CORE)

docs: build .venv/has-docs
	$(BIN)/python docs/website/make_site.py

test-docs: docs .venv/has-test
	$(BIN)/python -m pytest docs/website

sanitize: .venv/has-test
	PYTHON="$$PWD/$(BIN)/python" .ci/sanitize $(ON_EVERY_CORE)

fuzz: build
	for target in text vectors json_keys saved deltas spec cases answers keras_files; do \
		$(BIN)/python -m fuzz $$target --seconds "$${FOR:-600}" --seed $$$$ || exit; done

platforms:
	.ci/platforms

lint: .venv/has-lint
	$(BIN)/ruff check
	$(BIN)/ruff format --check
	PATH="$$PWD/$(BIN):$$PATH" cython-lint pyx
	$(BIN)/mypy
	$(BIN)/lint-imports
	$(BIN)/python -m mapkit generate --check

generate: .venv/has-base
	$(BIN)/python -m mapkit generate

tensorflow: build .venv/has-litert
	$(BIN)/mapkit conformance --backend tensorflow
	$(BIN)/python -m conformance.registry
	$(BIN)/python -m conformance.runtimes
	$(BIN)/python -m conformance.differential
	$(BIN)/python -m conformance.keras_ids
	$(BIN)/python -m conformance.porting_guide docs/tensorflow.md

record: build .venv/has-litert
	$(BIN)/mapkit conformance --backend tensorflow --json conformance/tensorflow.json
	$(BIN)/python -m conformance.registry --record
	$(BIN)/python -m conformance.runtimes --record docs/runtimes.md

bench: build .venv/has-bench
	set -f; $(BIN)/python -m benchmarks $${ONLY:---chart docs/speed.svg}

clean:
	rm -rf .venv build dist *.egg-info .hypothesis .*_cache
	find mapkit -name '*.so' -delete
	find . -name __pycache__ -prune -exec rm -rf {} +

$(VENV):
	@"$(PYTHON)" -c 'import sys; sys.exit(sys.version_info < (3, 11))' || \
		{ echo "mapkit needs Python 3.11 or later: choose one with PYTHON=" >&2; exit 1; }
	"$(PYTHON)" -m venv --clear .venv
	@touch $@

# Installs what building and running need, and the extra named by the stem, but not mapkit itself:
# linting and generating must work while the Cython does not compile.
$(addprefix .venv/has-,base test test-extras docs lint litert bench): .venv/has-%: pyproject.toml $(VENV)
	@$(BIN)/python -c '$(LIST_REQUIREMENTS)' $* > .venv/requirements-$*.txt
	$(PIP) install --no-compile -r .venv/requirements-$*.txt
	$(if $(filter test-extras bench,$*),$(PIP) install --no-compile --no-deps $(TORCHREC))
	@touch $@

# An isolated build would see new NumPy headers each time, and so compile everything again.
# Cython does not notice a change of directives, so a new setup.py starts afresh.
.venv/built: .venv/has-base setup.py $(shell find pyx -name '*.pyx' -o -name '*.px[di]' -o -name '*.h')
	$(if $(filter setup.py,$?),rm -rf build; find mapkit -name '*.so' -delete)
	@echo "Compiling what changed in pyx/ (the first time, about a minute)"
	$(PIP) install --no-build-isolation --no-deps --editable .
	@touch $@

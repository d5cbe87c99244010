# Each target sets up what it needs in a virtual environment of its own making.
PYTHON ?= python3
VENV ?= .venv
BIN := $(VENV)/bin
KERNELS := $(wildcard bayeskit/kernels/*.pyx bayeskit/kernels/*.pxd bayeskit/kernels/*.h)

.PHONY: demo test lint docs bench walk stress fuzz sanitize plain-libm

demo: $(VENV)/.built
	$(BIN)/python examples/demo.py

test: $(VENV)/.built $(VENV)/.extra-test
	$(BIN)/pytest -q -n auto --maxprocesses 8

lint: $(VENV)/.built $(VENV)/.extra-lint
	$(BIN)/ruff check
	$(BIN)/ruff format --check
	PATH="$(abspath $(BIN)):$$PATH" cython-lint $(filter-out %.h,$(KERNELS))
	$(BIN)/mypy
	$(BIN)/lint-imports

docs: $(VENV)/.built $(VENV)/.extra-docs
	$(BIN)/sphinx-build -q -W docs docs/_build

bench: $(VENV)/.built $(VENV)/.extra-bench
	$(BIN)/python bench/run.py $(ARGS)

# Every pair of built-in families, each formula against quadrature.
walk: $(VENV)/.built
	$(BIN)/python bench/walk.py $(ARGS)

# Posteriors with known answers, through quadrature.
stress: $(VENV)/.built
	$(BIN)/python tests/known_posteriors.py 2000

fuzz: $(VENV)/.built
	$(BIN)/python tests/notation/fuzz.py 600

# The tests, on a copy whose kernels are built another way.
sanitize: BUILD := CFLAGS="-fsanitize=address,undefined -fno-sanitize-recover=all" LDFLAGS=-fsanitize=address,undefined
sanitize: RUN = ASAN_OPTIONS=detect_leaks=0 LD_PRELOAD="$(shell $(CC) -print-file-name=libasan.so) $(shell $(CC) -print-file-name=libstdc++.so)"
plain-libm: BUILD := BAYESKIT_PLAIN_LIBM=1
sanitize plain-libm: $(VENV)/.extra-test
	rm -rf build/$@ && mkdir -p build/$@
	git ls-files -z | xargs -0 tar cf - | tar xf - -C build/$@
	$(BIN)/pip install -q Cython "setuptools>=77"
	cd build/$@ && $(BUILD) $(abspath $(BIN))/python setup.py -q build_ext --inplace -j2
	@# The other programs that the tests call do not survive a preloaded sanitizer.
	mkdir build/$@/bin && for tool in $$(which ps pdflatex); do \
		printf '#!/bin/sh\nLD_PRELOAD= exec %s "$$@"\n' $$tool | install /dev/stdin build/$@/bin/$${tool##*/}; done
	cd build/$@ && $(RUN) PATH="$$PWD/bin:$$PATH" PYTHONPATH=$$PWD $(abspath $(BIN))/python -m pytest -q -n auto --maxprocesses 8 $(ARGS)

$(BIN)/python:
	$(PYTHON) -m venv $(VENV)
	$(BIN)/python -m pip install -q --upgrade pip

$(VENV)/.built: pyproject.toml setup.py $(KERNELS) | $(BIN)/python
	@echo "Building the kernels, which takes a minute or two."
	$(BIN)/pip install -q -e .
	touch $@

$(VENV)/.extra-%: pyproject.toml | $(BIN)/python
	$(BIN)/python -c "import tomllib; project = tomllib.load(open('$<', 'rb'))['project']; \
		print(*project['dependencies'], *project['optional-dependencies']['$*'], sep='\n')" > $@.txt
	$(BIN)/pip install -q -r $@.txt
	touch $@

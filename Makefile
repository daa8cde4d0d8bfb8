VENV ?= .venv
PYTHON ?= python3
BIN := $(abspath $(VENV))/bin
OLDEST ?= 'numpy==2.6.0' 'scipy==1.18.0' 'narwhals==2.31.0'
OLDEST_EXTRAS ?= 'pyarrow==27.0.0' 'python-calamine==0.12.0' 'tqdm==4.70.0' \
	'jinja2==3.1.0' 'matplotlib==3.11.0' 'pillow==13.1.0'
# Their docstrings are checked from the source, which spares installing what they import.
ADAPTERS := $(addprefix python/seuil/,dask.py polars.py spark.py torch/_metrics.py)
SOURCES := Cargo.toml $(shell find rust -name Cargo.toml -o -path '*/src/*.rs')
BENCH := $(BIN)/pytest benches --benchmark-storage=benches/results --benchmark-quiet
# Another Rust, with the standard libraries of other systems, and what it builds.
CROSS ?= target/cross
ARM := aarch64-unknown-linux-gnu
OTHER_SYSTEMS := aarch64-apple-darwin x86_64-apple-darwin x86_64-pc-windows-msvc

.PHONY: demo test test-wheel test-spark test-torch test-asan test-cross lint bench bench-quick bench-large clean

demo: $(VENV)/.built $(VENV)/.group-demo
	$(BIN)/python examples/demo.py

test: $(VENV)/.built $(VENV)/.group-test
	cargo test --quiet --package seuil-core --tests
	$(BIN)/python -m mypy.stubtest seuil._core
	$(BIN)/pytest $(ARGS)

# The oldest dependencies that pyproject.toml allows, in a clean environment: first alone, then
# with the extras for the command line and reports.
test-wheel: $(VENV)/.group-build
	rm -rf dist && $(BIN)/maturin build --release --quiet --out dist --interpreter $(BIN)/python
	clean=$$(mktemp -d) && trap 'rm -rf $$clean' EXIT && $(PYTHON) -m venv $$clean && \
	$$clean/bin/pip install --quiet dist/*.whl $(OLDEST) && \
	cd $$clean && bin/python $(CURDIR)/tests/installed.py && \
	bin/pip install --quiet "$$(echo $(CURDIR)/dist/*.whl)[cli,plot]" $(OLDEST) $(OLDEST_EXTRAS) && \
	bin/python $(CURDIR)/tests/installed_extras.py

test-spark: $(VENV)/.built $(VENV)/.group-test $(VENV)/.group-spark
	$(BIN)/pytest -m spark

test-torch: $(VENV)/.built $(VENV)/.group-test $(VENV)/.group-torch $(VENV)/.group-recipes
	$(BIN)/pytest -m torch $(ARGS)

# For x86-64 Linux. Sanitizers are unstable, and some tests ask for more memory than there is.
test-asan:
	RUSTC_BOOTSTRAP=1 RUSTFLAGS=-Zsanitizer=address ASAN_OPTIONS=allocator_may_return_null=1 \
	cargo test --quiet --package seuil-core --tests --target x86_64-unknown-linux-gnu

# Runs the core's tests on an emulated Arm CPU, and type-checks both crates for macOS and Windows.
# conda-forge's newest standard library for Arm is 1.94, so the code must build with that too.
# Needs micromamba, and Debian's qemu-user, gcc-aarch64-linux-gnu and libc6-dev-arm64-cross.
test-cross: export PATH := $(abspath $(CROSS))/rust/bin:$(PATH)
test-cross: export CARGO_TARGET_DIR := $(abspath $(CROSS))/build
test-cross: export CARGO_TARGET_AARCH64_UNKNOWN_LINUX_GNU_LINKER := aarch64-linux-gnu-gcc
test-cross: export CARGO_TARGET_AARCH64_UNKNOWN_LINUX_GNU_RUNNER := qemu-aarch64 -L /usr/aarch64-linux-gnu
test-cross: $(CROSS)/rust/bin/cargo
	PYO3_NO_PYTHON=1 $< check --quiet --ignore-rust-version --all-targets $(addprefix --target ,$(OTHER_SYSTEMS))
	$< test --quiet --ignore-rust-version --package seuil-core --tests --target $(ARM)

lint: $(VENV)/.built $(VENV)/.group-lint $(VENV)/.group-stubs
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports --no-cache --no-logo
	$(BIN)/python tests/lint_docstrings.py
	$(BIN)/python -m numpydoc lint $(ADAPTERS)
	cargo fmt --check
	PYO3_PYTHON=$(BIN)/python cargo clippy --quiet --all-targets -- -D warnings

bench: $(VENV)/.built $(VENV)/.group-bench $(VENV)/.group-torch
	$(BENCH) -m 'not spark and not large' $(if $(ARGS),$(ARGS),--write-page)

bench-quick: $(VENV)/.built $(VENV)/.group-bench
	$(BENCH) -m quick $(ARGS)

bench-large: $(VENV)/.built $(VENV)/.group-bench $(VENV)/.group-spark $(VENV)/.group-torch
	$(BENCH) -m large $(if $(ARGS),$(ARGS),--write-page)

clean:
	rm -rf $(VENV) dist target python/seuil/*.so

$(VENV)/.created:
	$(PYTHON) -m venv $(VENV)
	touch $@

$(VENV)/.group-stubs: PIP_OPTIONS := --no-deps
$(VENV)/.group-%: pyproject.toml $(VENV)/.created
	$(BIN)/python -m pip install --quiet $(PIP_OPTIONS) --group $*
	touch $@

$(VENV)/.built: $(SOURCES) $(VENV)/.group-build
	PIP_QUIET=1 VIRTUAL_ENV=$(abspath $(VENV)) $(BIN)/maturin develop --release --quiet
	touch $@

$(CROSS)/rust/bin/cargo:
	micromamba create --quiet --yes --prefix $(abspath $(CROSS))/rust --channel conda-forge \
		rust=1.94.0 $(patsubst %,rust-std-%=1.94.0,$(ARM) $(OTHER_SYSTEMS))

# Builds and tests the wheels and the source distribution. It publishes nothing, and has not run yet.
name: Release

on:
  push:
    tags: ["v*"]
  workflow_dispatch:

permissions:
  contents: read

jobs:
  wheel:
    strategy:
      fail-fast: false
      matrix:
        # x86-64 and then Arm, for each system.
        os:
          - ubuntu-latest
          - ubuntu-24.04-arm
          - macos-15-intel
          - macos-latest
          - windows-latest
          - windows-11-arm
        # The abi3 wheel serves 3.14 and later, but not the free-threaded build.
        python: ["3.14", "3.14t"]
    runs-on: ${{ matrix.os }}
    defaults:
      run:
        shell: bash
    steps:
      - uses: actions/checkout@v7
      - uses: actions/setup-python@v7
        with:
          python-version: ${{ matrix.python }}
      # On Linux the build runs in a container, whose interpreters are named by their versions.
      - uses: PyO3/maturin-action@v1
        with:
          args: >-
            --release --out dist
            --interpreter ${{ runner.os == 'Linux' && format('python{0}', matrix.python) || 'python' }}
          manylinux: auto
          rust-toolchain: stable
      - name: Test the wheel
        run: |
          python -m venv "$RUNNER_TEMP/clean"
          source "$RUNNER_TEMP"/clean/*/activate
          python -m pip install dist/*.whl
          python tests/installed.py
      - uses: actions/upload-artifact@v7
        with:
          name: wheel-${{ matrix.os }}-${{ matrix.python }}
          path: dist/*.whl

  sdist:
    runs-on: ubuntu-latest
    steps:
      - uses: actions/checkout@v7
      - uses: PyO3/maturin-action@v1
        with:
          command: sdist
          args: --out dist
      - uses: actions/upload-artifact@v7
        with:
          name: sdist
          path: dist/*.tar.gz

# The checks that are too slow, or too random, for every push.
name: Weekly

on:
  schedule:
    - cron: "17 3 * * 1"
  workflow_dispatch:

permissions:
  contents: read

jobs:
  search:
    name: ${{ matrix.name }}
    strategy:
      fail-fast: false
      matrix:
        include:
          # The run's id is the seed, so the command in its log repeats a failure.
          - name: Fresh seeds
            command: >-
              make test SEUIL_FUZZ_SEED=${{ github.run_id }} SEUIL_FUZZ_CASES=5000
              ARGS='--hypothesis-profile=thorough --hypothesis-seed=${{ github.run_id }}'
          - name: AddressSanitizer
            command: make test-asan SEUIL_FUZZ_SEED=${{ github.run_id }}
          - name: PyTorch
            command: make test-torch
    runs-on: ubuntu-latest
    timeout-minutes: 120
    steps:
      - uses: actions/checkout@v7
      - uses: actions/setup-python@v7
        with:
          python-version-file: .python-version
      - run: ${{ matrix.command }}

name: Test

on:
  push:
    branches: [main]
  pull_request:
  workflow_dispatch:

permissions:
  contents: read

concurrency:
  group: ${{ github.workflow }}-${{ github.ref }}
  cancel-in-progress: true

jobs:
  test:
    # TensorFlow 1.15 has wheels for x86-64 only.
    runs-on: ubuntu-22.04
    timeout-minutes: 50
    strategy:
      fail-fast: false
      matrix:
        # Every environment of tox.ini is in one group. A group fits on a runner's disk.
        environments:
          - quick quick-py37 types lint
          - tf115 tf115-eager
          - tf24 tf215
          - latest keras33
          - tfkeras gpflow
          - crossing
          - install package
    steps:
      - uses: actions/checkout@v4
        with:
          persist-credentials: false
      - uses: actions/setup-python@v5
        with:
          # scripts/test finds each of these on PATH. The last is the default.
          python-version: |
            3.7
            3.8
            3.10
            3.11
            3.13
      - run: scripts/test ${{ matrix.environments }}

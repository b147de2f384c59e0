name: Test

on:
  push:
    branches: [main]
  pull_request:

permissions:
  contents: read

concurrency:
  group: ${{ github.workflow }}-${{ github.ref }}
  cancel-in-progress: true

defaults:
  run:
    shell: bash

env:
  # Without this, torch on Linux brings several GB of CUDA.
  UV_TORCH_BACKEND: cpu

jobs:
  full:
    name: Every check, on Linux
    runs-on: ubuntu-24.04
    timeout-minutes: 45
    steps:
      - uses: actions/checkout@v5
        with:
          fetch-depth: 0
      - uses: astral-sh/setup-uv@v6
        with:
          python-version: "3.11"
      - uses: mamba-org/setup-micromamba@v2
      - name: Install torch's CPU build
        run: uv venv --seed && uv pip install --constraint constraints.txt torch
      # The runner's Chrome stands in for chromium, which Ubuntu ships only as a snap.
      - name: Provide a browser
        run: mkdir -p .tools/bin && ln -s "$(command -v google-chrome)" .tools/bin/chromium
      - run: .ci/run
      - uses: actions/upload-artifact@v4
        with:
          name: manual
          path: build/site

  quick:
    name: Quick tests, ${{ matrix.versions }} versions, on ${{ matrix.os }}
    runs-on: ${{ matrix.os }}
    timeout-minutes: 30
    strategy:
      fail-fast: false
      matrix:
        include:
          - { os: macos-latest, versions: pinned }
          - { os: windows-latest, versions: pinned }
          - { os: ubuntu-24.04, versions: lowest }
    steps:
      - name: Keep line endings as they are committed
        run: git config --global core.autocrlf false
      - uses: actions/checkout@v5
      - uses: astral-sh/setup-uv@v6
        with:
          python-version: "3.11"
          activate-environment: true
      # Only the product's dependencies are lowered. The test tools are the newest that fit them.
      - name: Pin the lowest declared versions
        if: matrix.versions == 'lowest'
        run: uv pip compile pyproject.toml --resolution lowest-direct | tee constraints.txt
      - run: uv pip install --constraint constraints.txt --editable ".[dev]"
      - run: pytest --numprocesses auto --dist loadfile -m "not servers and not slow"

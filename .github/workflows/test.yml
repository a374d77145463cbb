name: Test

on:
  push:
    branches: [main]
  pull_request:
  workflow_call:

permissions:
  contents: read

jobs:
  test:
    strategy:
      fail-fast: false
      matrix:
        include:
          - {os: ubuntu-latest, python: "3.11", extra: "PyQt6 napari==0.9.*"}
          - {os: ubuntu-latest, python: "3.13", extra: PySide6}
          - {os: macos-latest, python: "3.12", extra: PyQt6}
          - {os: windows-latest, python: "3.12", extra: PyQt6}
    runs-on: ${{ matrix.os }}
    timeout-minutes: 45
    defaults:
      run:
        shell: bash
    steps:
      - name: Keep the package's symlinks on Windows
        run: git config --global core.symlinks true
      - uses: actions/checkout@v4
      - uses: actions/setup-python@v5
        with:
          python-version: ${{ matrix.python }}
      - uses: pyvista/setup-headless-display-action@v4
        with:
          qt: true
      - name: Install
        env:
          EXTRA: ${{ matrix.extra }}
        run: |
          set -f
          # shellcheck disable=SC2086
          python -m pip install --constraint constraints.txt --editable ".[dev]" $EXTRA
      - run: python -m pytest

  lint:
    runs-on: ubuntu-latest
    steps:
      - uses: actions/checkout@v4
      - uses: actions/setup-python@v5
        with:
          python-version: "3.11"
      - run: scripts/system-packages.sh
      - run: make lint

# What Linux and Wine cannot show: real Windows, macOS and QGIS 4.
# This workflow has been checked with actionlint, and has never been run.
name: Platforms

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

defaults:
  run:
    shell: bash

jobs:
  backend:
    name: Backend on ${{ matrix.os }}
    runs-on: ${{ matrix.os }}
    timeout-minutes: 90
    strategy:
      fail-fast: false
      matrix:
        os: [windows-latest, macos-latest]
    steps:
      - run: git config --global core.autocrlf false  # The stored clouds must keep their bytes.
      - uses: actions/checkout@v5
      - uses: actions/setup-python@v6
        with:
          python-version: "3.12"
      - name: Install into a virtual environment, as Set up does
        run: |
          python -m venv .venv
          python="$(find .venv -maxdepth 2 -name python -o -maxdepth 2 -name python.exe)"
          "$python" -m pip install --constraint constraints.txt --editable ".[dev]"
          echo "PYTHON=$python" >> "$GITHUB_ENV"
      - name: Test
        run: |
          "$PYTHON" -m pytest --ignore tests/qgis_side --ignore tests/install

  plugin:
    name: Set up in QGIS on ${{ matrix.os }}
    runs-on: ${{ matrix.os }}
    timeout-minutes: 60
    strategy:
      fail-fast: false
      matrix:
        os: [windows-latest, macos-latest]
    steps:
      - uses: actions/checkout@v5
      - uses: actions/setup-python@v6
        with:
          python-version: "3.12"
      - name: Install QGIS on Windows
        if: runner.os == 'Windows'
        run: |
          choco install qgis --yes --no-progress
          program="$(find "/c/Program Files"/QGIS*/bin -name 'qgis_process-qgis*.bat' -print -quit)"
          echo "QGIS_PROCESS=$(cygpath -w "$program")" >> "$GITHUB_ENV"
      - name: Install QGIS on macOS
        if: runner.os == 'macOS'
        run: |
          brew install --cask qgis
          echo "QGIS_PROCESS=$(find /Applications/QGIS*.app -name qgis_process -print -quit)" >> "$GITHUB_ENV"
      - name: Install the zip, run Set up, and make a map
        run: python scripts/try_plugin.py "$QGIS_PROCESS"

  qgis-4:
    name: Plugin's tests in QGIS 4
    runs-on: ubuntu-latest
    container: qgis/qgis:stable
    timeout-minutes: 60
    env:
      OPENCITY_QGIS: /usr
      QT_QPA_PLATFORM: offscreen
    steps:
      - uses: actions/checkout@v5
      - uses: astral-sh/setup-uv@v7
      - name: Make sure that this is QGIS 4
        run: qgis_process --version | grep '^QGIS 4\.'
      - name: Install
        run: |
          apt-get update -q
          apt-get install -y -q xvfb
          uv venv --python 3.12 .venv
          uv pip install --python .venv --torch-backend cpu --constraints constraints.txt --editable ".[dev]"
      - name: Test
        run: .venv/bin/python -m pytest tests/qgis_side -k "not oldest"

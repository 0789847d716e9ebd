# Builds each system's wheel on Debian, as `make` does anywhere, and runs the demo from it there.
name: Wheels

on:
  push:
    tags: ["v*"]
  workflow_dispatch:

permissions:
  contents: read

jobs:
  build:
    strategy:
      fail-fast: false
      matrix:
        include:
          - { system: linux, target: wheel }
          - { system: windows, target: windows-wheel }
          - { system: macos, target: macos-wheel }
    runs-on: ubuntu-24.04
    container: debian:12
    steps:
      - run: apt-get update -qq && apt-get install -y -qq git make
      - uses: actions/checkout@v4
      - run: make ${{ matrix.target }}
      - uses: actions/upload-artifact@v4
        with:
          name: ${{ matrix.system }}
          path: dist/*.whl
          if-no-files-found: error

  demo:
    needs: build
    strategy:
      fail-fast: false
      matrix:
        include:
          - { system: linux, runner: ubuntu-24.04 }
          - { system: windows, runner: windows-2022 }
          - { system: macos, runner: macos-15 }
    runs-on: ${{ matrix.runner }}
    defaults:
      run:
        shell: bash
    steps:
      - uses: actions/checkout@v4
      - uses: actions/setup-python@v5
        with:
          python-version: "3.11"
      - uses: actions/download-artifact@v4
        with:
          name: ${{ matrix.system }}
          path: dist
      - run: python -m pip install dist/*.whl
      - run: python tests/systems/demo.py

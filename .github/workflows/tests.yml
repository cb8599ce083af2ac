name: Tests

on:
  pull_request:
  push:
    branches: [main]

permissions:
  contents: read

jobs:
  tests:
    runs-on: ubuntu-latest
    timeout-minutes: 40
    strategy:
      fail-fast: false
      matrix:
        python: ["3.10", "3.11"]
    steps:
      - uses: actions/checkout@v5
      - uses: actions/setup-python@v6
        with:
          python-version: ${{ matrix.python }}
      - uses: actions/setup-java@v5
        with:
          distribution: temurin
          java-version: "17"
      - run: sudo apt-get update -qq && sudo apt-get install -qq -y mariadb-server-core
      - if: matrix.python == '3.11'
        run: scripts/lint
      - run: scripts/test

  beside:
    runs-on: ubuntu-latest
    timeout-minutes: 15
    strategy:
      fail-fast: false
      matrix:
        include:
          - { pins: colab, python: "3.13" }
          - { pins: databricks, python: "3.12" }
          - { pins: newest, python: "3.x" }
    steps:
      - uses: actions/checkout@v5
      - uses: actions/setup-python@v6
        with:
          python-version: ${{ matrix.python }}
      - run: python -m pip install uv && uv build --wheel
        env:
          UBUNYE_LAB: skip
          UBUNYE_NATIVE: require
      - run: scripts/test-beside ${{ matrix.pins }} "$(command -v python)" dist/*.whl

  spark35:
    runs-on: ubuntu-latest
    timeout-minutes: 20
    steps:
      - uses: actions/checkout@v5
      - uses: actions/setup-python@v6
        with:
          python-version: "3.11"
      - uses: actions/setup-java@v5
        with:
          distribution: temurin
          java-version: "17"
      - run: scripts/test-spark35

  other-systems:
    runs-on: ${{ matrix.os }}
    timeout-minutes: 30
    strategy:
      fail-fast: false
      matrix:
        os: [windows-latest, macos-latest]
    defaults:
      run:
        shell: bash
    steps:
      # The fixtures are compared byte for byte.
      - run: git config --global core.autocrlf false
      - uses: actions/checkout@v5
      - uses: actions/setup-python@v6
        with:
          python-version: "3.12"
      - run: python -m pip install '.[delta]' -r .ci/portable-requirements.txt
        env:
          UBUNYE_LAB: skip
          UBUNYE_NATIVE: require
      - run: pytest -q -n auto -m "not sanitizer" @.ci/portable-tests.txt

  examples:
    if: github.event_name == 'pull_request'
    runs-on: ubuntu-latest
    steps:
      - uses: actions/checkout@v5
      - uses: ./.github/actions/gate
        with:
          notebooks: example_notebooks/quickstart.ipynb example_notebooks/reviews.ipynb
          extra-packages: openai
          gate-args: --require-replay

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

name: Release

on:
  release:
    types: [published]

permissions:
  contents: write

jobs:
  wheel:
    runs-on: ubuntu-latest
    steps:
      - uses: actions/checkout@v5
      - uses: actions/setup-python@v6
        with:
          python-version: "3.12"
      - run: python -m pip install build && python -m build
        env:
          UBUNYE_LAB: require
          UBUNYE_NATIVE: skip # one wheel for every machine; the source archive builds the kernel
      - name: Attach the wheel and the source archive
        run: |
          test -f "dist/ubunye_nb-${TAG#v}-py3-none-any.whl" || { echo "The tag is not the package's version."; exit 1; }
          gh release upload "$TAG" dist/*
        env:
          TAG: ${{ github.event.release.tag_name }}
          GH_TOKEN: ${{ github.token }}

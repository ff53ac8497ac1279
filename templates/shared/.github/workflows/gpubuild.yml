# Builds for every target, and runs the tests on the cpu device. It needs no GPU.
#
# Set the repository variable GPUBUILD_SOURCE (Settings > Secrets and variables > Actions) to where
# pip finds gpubuild: the address of a wheel, or git+URL@COMMIT.
name: gpubuild

on: [push, pull_request]

permissions:
  contents: read

jobs:
  test:
    runs-on: ubuntu-latest
    env:
      GPUBUILD_DEVICE: cpu
    steps:
      - uses: actions/checkout@v5
      - uses: actions/setup-python@v6
        with:
          python-version: "3.11"

      - uses: actions/cache@v4
        with:
          path: |
            ~/.cache/gpubuild
            ~/.cache/pip
          key: gpubuild-${{ runner.os }}-${{ runner.arch }}-${{ github.sha }}
          restore-keys: gpubuild-${{ runner.os }}-${{ runner.arch }}-

      - name: Install gpubuild
        env:
          GPUBUILD_SOURCE: ${{ vars.GPUBUILD_SOURCE }}
        run: |
          if [[ $GPUBUILD_SOURCE != */* ]]; then
            echo "::error::Set the repository variable GPUBUILD_SOURCE to a wheel's address or a git+URL"
            exit 1
          fi
          python -m pip install "$GPUBUILD_SOURCE"


# These gate nothing. Emulated tests can time out on a busy runner, and the laptops'
# have no record of passing yet.
name: Platforms

on:
  schedule:
    - cron: "0 3 * * 1"
  workflow_dispatch:

permissions:
  contents: read

jobs:
  emulated:
    name: .ci/run ${{ matrix.stage }}
    strategy:
      fail-fast: false
      matrix:
        stage: [arm64_all, windows_all]
    runs-on: ubuntu-24.04
    timeout-minutes: 90
    steps:
      - uses: actions/checkout@v5
      - run: docker build --target tools --tag weft-tools .
      - run: docker run --rm --init --privileged --shm-size 1g weft-tools .ci/run ${{ matrix.stage }}

  laptops:
    strategy:
      fail-fast: false
      matrix:
        os: [macos-latest, windows-latest]
    runs-on: ${{ matrix.os }}
    timeout-minutes: 30
    env:
      CGO_ENABLED: "0"
    steps:
      - uses: actions/checkout@v5
      - uses: actions/setup-go@v6
        with:
          go-version: stable
      - run: go run ./cmd/weft run -n 4 ./examples/heat
      - run: go test ./...

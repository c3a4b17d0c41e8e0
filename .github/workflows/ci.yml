name: CI

on:
  push:
    branches: [main]
  pull_request:

permissions:
  contents: read

concurrency:
  group: ${{ github.workflow }}-${{ github.ref }}
  cancel-in-progress: true

jobs:
  gate:
    name: .ci/run ${{ matrix.stages }}
    strategy:
      fail-fast: false
      matrix:
        stages: ["", arm64_all, windows_all]
    runs-on: ubuntu-24.04
    timeout-minutes: 45
    steps:
      - uses: actions/checkout@v5
      - run: docker build --target tools --tag weft-tools .
      # The tests make hosts out of namespaces, and start Slurm.
      - run: docker run --rm --init --privileged --shm-size 1g weft-tools .ci/run ${{ matrix.stages }}

  images:
    runs-on: ubuntu-24.04
    timeout-minutes: 30
    steps:
      - uses: actions/checkout@v5
      - run: docker build --target test .
      - name: Run heat on three containers
        run: |
          WEFT_SECRET=$(openssl rand -hex 32)
          export WEFT_SECRET
          docker compose up --build --abort-on-container-failure
          docker compose cp rank0:/work/heat.png .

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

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
    runs-on: ubuntu-24.04
    timeout-minutes: 90
    steps:
      - uses: actions/checkout@v5
      - run: docker build --target tools --tag weft-tools .
      # The tests make hosts out of namespaces, and start Slurm.
      - run: docker run --rm --init --privileged --shm-size 1g weft-tools .ci/run

  images:
    runs-on: ubuntu-24.04
    timeout-minutes: 30
    steps:
      - uses: actions/checkout@v5
      - run: docker build --shm-size 1g --target test .
      - name: Run heat on three containers
        run: |
          WEFT_SECRET=$(openssl rand -hex 32)
          export WEFT_SECRET
          docker compose up --build --abort-on-container-failure
          docker compose cp rank0:/work/heat.png .

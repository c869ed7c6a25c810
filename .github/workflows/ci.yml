name: CI

on:
  push:
    branches: [main]
  pull_request:

permissions:
  contents: read

jobs:
  test:
    runs-on: ubuntu-24.04
    timeout-minutes: 30
    # As root on Debian, .ci/run can install Chromium for the browser tests.
    container:
      image: python:3.11-bookworm
      options: --shm-size 2g
    steps:
      - uses: actions/checkout@v4
      - run: bash .ci/run

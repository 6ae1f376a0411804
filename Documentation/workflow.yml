# SPDX-License-Identifier: GPL-2.0
name: tests
on: push
jobs:
  rdma:
    runs-on: ubuntu-24.04
    steps:
      - uses: actions/checkout@v4
        with:
          submodules: true
      - run: make
      - uses: ./skiff
        with:
          run: make check

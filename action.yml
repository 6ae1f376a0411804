# SPDX-License-Identifier: GPL-2.0
name: skiff RDMA
description: Run commands with a software RDMA device, on the runner itself or in a guest.
inputs:
  run:
    description: The commands, for bash. They run on each node.
    required: true
  nodes:
    description: How many nodes, from 1 to 16. More than one always uses a guest.
    default: "1"
  link:
    description: skiff, skiff_tcp or skiff_ib. The last always uses a guest.
    default: skiff
  strict:
    description: true makes the device as unforgiving as an adapter.
    default: "false"
  guest:
    description: true uses a guest even if the runner can load the module.
    default: "false"
runs:
  using: composite
  steps:
    - shell: bash
      run: '"$GITHUB_ACTION_PATH/tools/skiff-run/action"'
      env:
        INPUT_RUN: ${{ inputs.run }}
        INPUT_NODES: ${{ inputs.nodes }}
        INPUT_LINK: ${{ inputs.link }}
        INPUT_STRICT: ${{ inputs.strict }}
        INPUT_GUEST: ${{ inputs.guest }}

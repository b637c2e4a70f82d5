name: Install tebuild
description: Puts tebuild on PATH, to build, prove and publish CUDA and PyTorch extension wheels.
branding:
  icon: package
  color: green
inputs:
  requirement:
    description: >-
      A pip requirement for a built tebuild, such as the address of its wheel. By default the action
      compiles its own revision, which takes a few minutes.
    default: ""
runs:
  using: composite
  steps:
    - name: Install tebuild
      shell: bash
      env:
        REQUIREMENT: ${{ inputs.requirement }}
      run: '"$GITHUB_ACTION_PATH/scripts/install" "$REQUIREMENT"'

name: Tests

on:
  push:
    branches: [main]
  pull_request:

permissions: {}

concurrency:
  group: tests-${{ github.ref }}
  cancel-in-progress: true

jobs:
  test:
    name: Linters, unit tests and real builds
    runs-on: ubuntu-24.04
    timeout-minutes: 60
    permissions:
      contents: read
    # The formatters' output depends on their version, and the tests start engines of their own as root.
    container:
      image: debian:bookworm # zizmor: ignore[unpinned-images]
      options: --privileged --volume /var/tmp
    steps:
      - run: apt-get update -qq && apt-get install -qq --no-install-recommends ca-certificates git
      - uses: actions/checkout@3d3c42e5aac5ba805825da76410c181273ba90b1 # v7.0.1
        with:
          persist-credentials: false
      - run: git config --global --add safe.directory "$PWD" && .ci/run

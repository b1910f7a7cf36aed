name: ci
on:
  push:
    branches: [main]
  pull_request:
permissions:
  contents: read
jobs:
  native:
    strategy:
      fail-fast: false
      matrix:
        os: [ubuntu-latest, windows-latest, macos-latest]
    runs-on: ${{ matrix.os }}
    steps:
      - uses: actions/checkout@v5
      - uses: actions/setup-go@v6
        with:
          go-version: stable
      - if: runner.os == 'Linux'
        run: sudo apt-get update && sudo apt-get install -y acl attr
      - run: go vet ./...
      - run: go test -timeout 30m ./...
        env:
          LINKSCAN_TEST_STRICT: "1" # a link test that would be skipped fails
      - uses: ./
  everything:
    runs-on: ubuntu-latest
    container:
      image: golang:1.26-bookworm
      options: --privileged --volume /dev:/dev # for loop devices and FUSE
    steps:
      - uses: actions/checkout@v5
      - run: git config --global --add safe.directory "$GITHUB_WORKSPACE"
      - run: bash .ci/run

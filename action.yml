name: linkscan check
description: Fail when a link is broken, leaves the repository, is a junction, or was checked out as text
inputs:
  args:
    description: More arguments for "linkscan check", between blanks, such as "--deny symlink"
    default: ""
  working-directory:
    description: A folder of the checkout to run in
    default: .
runs:
  using: composite
  steps:
    # The job's own Go is left alone if it has one.
    - id: go
      shell: bash
      run: if ! command -v go; then echo missing=true >> "$GITHUB_OUTPUT"; fi
    - if: steps.go.outputs.missing
      uses: actions/setup-go@v6
      with:
        go-version: stable
        cache: false
    - shell: bash
      working-directory: ${{ github.action_path }}
      env: { CGO_ENABLED: "0", GOTOOLCHAIN: auto, GOFLAGS: -buildvcs=false, GOWORK: "off", GOOS: "", GOARCH: "" }
      run: go build -o "$RUNNER_TEMP/linkscan-action/" ./cmd/linkscan
    - shell: bash
      working-directory: ${{ inputs.working-directory }}
      env:
        ARGS: ${{ inputs.args }}
      run: |
        set -f # patterns in the arguments are linkscan's, not the shell's
        "$RUNNER_TEMP/linkscan-action/linkscan" check $ARGS

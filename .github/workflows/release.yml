# Builds, tests and releases the version in Cargo.toml. docs/contributing/releasing.md says what must be set up first.
name: Release

on:
  workflow_dispatch:
    inputs:
      publish:
        description: Tag and publish the release. Without this, the run only builds and tests.
        type: boolean
        default: false

permissions:
  contents: read

concurrency: release

defaults:
  run:
    shell: bash

env:
  CARGO_INCREMENTAL: "0"
  RUSTUP_TOOLCHAIN: "1.95"

jobs:
  test:
    runs-on: ubuntu-24.04
    steps:
      - uses: actions/checkout@v5
        with:
          persist-credentials: false
      - run: rustup toolchain install "$RUSTUP_TOOLCHAIN" --profile minimal
      - run: make test

  build:
    runs-on: ubuntu-24.04
    steps:
      - uses: actions/checkout@v5
        with:
          persist-credentials: false
      - run: rustup toolchain install "$RUSTUP_TOOLCHAIN" --profile minimal
      - run: sudo apt-get update && sudo apt-get install --yes gcc-mingw-w64-x86-64-win32
      - name: Put the download URL in the schema that the plugin hands out
        run: python3 package/registries.py "$GITHUB_REPOSITORY"
      - run: make dist TARGETS='linux-amd64 linux-arm64 darwin-amd64 darwin-arm64 windows-amd64'
      - name: Generate the registries' pages
        run: |
          sdk-tests/setup tools
          PATH="$PWD/.tools/env/bin:$PATH" python3 package/registries.py "$GITHUB_REPOSITORY" \
            --binary target/x86_64-unknown-linux-musl/release/davit --output "$RUNNER_TEMP/registries"
      - uses: actions/upload-artifact@v4
        with:
          name: dist
          path: dist
      - uses: actions/upload-artifact@v4
        with:
          name: registries
          path: ${{ runner.temp }}/registries

  native:
    needs: build
    strategy:
      fail-fast: false
      matrix:
        runner: [ubuntu-24.04, ubuntu-24.04-arm, macos-15-intel, macos-15, windows-2025]
    runs-on: ${{ matrix.runner }}
    steps:
      - uses: actions/checkout@v5
        with:
          persist-credentials: false
      - uses: actions/download-artifact@v5
        with:
          name: dist
          path: dist
      - uses: actions/setup-python@v6
        with:
          python-version: "3.12"
      - uses: opentofu/setup-opentofu@v1
        with:
          tofu_version: 1.11.5
          tofu_wrapper: false
      - uses: pulumi/actions@v6
      - run: python package/smoke.py dist
      - run: rustup toolchain install "$RUSTUP_TOOLCHAIN" --profile minimal
      - run: cargo test --locked --package davit-os

  publish:
    if: inputs.publish
    needs: [test, native]
    runs-on: ubuntu-24.04
    environment: release
    permissions:
      contents: write
    steps:
      - uses: actions/checkout@v5
      - uses: actions/download-artifact@v5
        with:
          name: dist
          path: dist
      - uses: actions/download-artifact@v5
        with:
          name: registries
      - name: Sign the checksums
        env:
          GPG_PRIVATE_KEY: ${{ secrets.GPG_PRIVATE_KEY }}
          GPG_PASSPHRASE: ${{ secrets.GPG_PASSPHRASE }}
        run: |
          gpg --batch --import <<<"$GPG_PRIVATE_KEY"
          package/sign dist
      # The registries read their pages from the tag. Pushing fails if it exists, so no release is ever replaced.
      - name: Tag a commit with the registries' files, and release it
        env:
          GH_TOKEN: ${{ github.token }}
        run: |
          tag=v$(jq --raw-output .version schema/schema.json)
          git add docs schema
          git -c user.name="$GITHUB_ACTOR" -c user.email="$GITHUB_ACTOR@users.noreply.github.com" \
            commit --message "Release $tag"
          git tag "$tag"
          git push origin "refs/tags/$tag"
          gh release create "$tag" dist/* --verify-tag --title "$tag" \
            --notes "See $GITHUB_SERVER_URL/$GITHUB_REPOSITORY/blob/$tag/CHANGELOG.md"

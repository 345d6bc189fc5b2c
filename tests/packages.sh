#!/bin/sh
# Download into .packages what the tests' made-up projects depend on, so that no test needs a network.
set -eu
cd "$(dirname "$0")/.."
folder=$PWD/.packages
rm -rf "$folder"
.venv/bin/python -m pip download --quiet --disable-pip-version-check --constraint constraints.txt \
    --dest "$folder/wheels" pytest flit_core==3.12.0 uv==0.14.0
npm install --prefix "$folder/unpacked" --cache "$folder/npm" --no-audit --no-fund \
    --ignore-scripts --loglevel=error vitest@3.2.4 pnpm@10.18.0
rm -rf "$folder/unpacked"
# npm finds a package in its cache by the address that it came from.
npm config get registry > "$folder/registry"

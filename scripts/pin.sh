#!/usr/bin/env bash
# Rewrite constraints.txt from pyproject.toml, and check that the pins have wheels on every platform. Needs uv.
set -euo pipefail
cd "$(dirname "$0")/.."

uv pip compile --quiet pyproject.toml --all-extras --group dev --universal --python-version 3.11 \
    --fork-strategy fewest --no-header --no-annotate "$@" |
    # macOS gets the newest build of these that runs on it, which may be an older one.
    sed -E "s/^((onnxruntime|opencv-python-headless)==[^ ]+)$/\1 ; sys_platform != 'darwin'/" >constraints.new
mv constraints.new constraints.txt

for platform in x86_64-manylinux_2_28 aarch64-manylinux_2_28 windows aarch64-apple-darwin x86_64-apple-darwin; do
    MACOSX_DEPLOYMENT_TARGET=14.0 uv pip compile --quiet pyproject.toml --all-extras --constraints constraints.txt \
        --python-platform "$platform" --python-version 3.12 --only-binary :all: >/dev/null
    echo "$platform resolves"
done

#!/usr/bin/env bash
# Installs the oldest version of each dependency that pyproject.toml allows, and runs the given tests with them.
# It needs Python 3.11, for which those versions have wheels. Training is left out, since torch is large.
set -euo pipefail
cd "$(dirname "$0")/.."
scratch=$(mktemp -d)
trap 'rm -rf "$scratch"' EXIT

grep -oE '"[a-z0-9-]+>=[0-9.]+"' pyproject.toml | tr -d '"' | sed 's/>=/==/' >"$scratch/oldest.txt"
"${PYTHON:-python3}" -m venv "$scratch/env"
"$scratch/env/bin/pip" install --quiet --constraint "$scratch/oldest.txt" \
  --editable '.[cluster,report,ros,tagger]' playwright pytest pytest-asyncio
"$scratch/env/bin/python" -m pytest "$@"

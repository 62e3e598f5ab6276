#!/usr/bin/env bash
# Installs the wheel of the last commit into a clean environment, and uses it from a folder that holds a
# user's own sim.py and models/.
set -euo pipefail
checkout=$(cd "$(dirname "$0")/.." && pwd)
scratch=$(mktemp -d)
trap 'rm -rf "$scratch"' EXIT
cd "$scratch"

"${PYTHON:-python3}" -m venv env
env/bin/pip wheel --quiet --no-deps --wheel-dir dist "git+file://$checkout"
env/bin/pip install --quiet --constraint "$checkout/constraints.txt" dist/*.whl
mkdir models
echo 'raise SystemExit("the user'"'"'s module was imported")' | tee sim.py launch.py >models/__init__.py

env/bin/casa --version
env/bin/casa sim conversation --fast --duration 4 --web --web-port 0 --out session | grep speech
env/bin/casa replay session/ears.au --yaw session/yaw.csv | grep speech
env/bin/casa replay session/ears.au --preset thesis --json | grep -c speech
env/bin/casa extract session/ears.au --label female_speech --out voice.wav
env/bin/python - <<'PYTHON'
import importlib.resources
import importlib.util

import casa

assert sum(scene.count for scene in casa.replay("session")) >= 6
assert (importlib.resources.files("casa.launch.dashboard") / "static" / "index.html").is_file()
assert importlib.util.find_spec("torch") is None
PYTHON

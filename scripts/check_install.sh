#!/usr/bin/env bash
# Install a built wheel, or this checkout's git URL, in a clean environment, and use it from a folder that holds a train.py.
# Usage: scripts/check_install.sh wheel|git [PYTHON]
set -euo pipefail
checkout=$(cd "$(dirname "$0")/.." && pwd)
scratch=$(mktemp -d)
trap 'rm -rf "$scratch"' EXIT
cd "$scratch"
"${2:-python$(cat "$checkout/.python-version")}" -m venv env
export PATH="$scratch/env/bin:$PATH"
unset PYTHONPATH
source="git+file://$checkout"
if [ "$1" = wheel ]; then
    pip wheel --quiet --no-deps "$checkout"
    source="file://$(ls "$scratch"/headforge-*.whl)"
fi
pip install --quiet "headforge @ $source"

echo 'raise SystemExit("the train.py of the user was imported")' > train.py
small=(--set sequences=5 --set frames=12 --set train.pairs=40 --set train.epochs=1 --set train.baselines.lenet.epochs=1)
headforge run pose "${small[@]}"
test -s runs/pose/report.html
{ headforge export runs/pose/model -o onnx 2>&1 || true; } | grep -F '[onnx]'

headforge synth pose-cycles -o cycles --set frames=2
headforge doctor

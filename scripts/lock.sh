#!/usr/bin/env bash
# Rewrite constraints.txt from a .venv that has the extras `dev` and `scans` installed.
set -euo pipefail
cd "$(dirname "$0")/.."
{
    echo "# The versions that \`make\` installs. Written by scripts/lock.sh."
    .venv/bin/python -m pip freeze --exclude-editable
} >constraints.txt

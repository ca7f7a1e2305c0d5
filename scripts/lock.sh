#!/usr/bin/env bash
# Rewrite constraints.txt from a Python 3.11 .venv that has every extra installed.
set -euo pipefail
cd "$(dirname "$0")/.."
{
    echo "# The versions that \`make\` installs. Written by scripts/lock.sh."
    echo "# bpy 4.5, on Python 3.11, needs numpy 1.26; later Pythons take numpy 2."
    .venv/bin/python -m pip freeze --exclude-editable |
        sed -E 's/^(numpy|bpy)==.*/&; python_version == "3.11"/'
    echo 'bpy==5.3.1; python_version == "3.13"'
    echo 'numpy==2.5.5; python_version > "3.11"'
} >constraints.txt

#!/bin/sh
# Runs the checks against real servers, tests/targets/kinds/test_real_*.py. Arguments
# go to pytest.
# Each server is installed into .servers/ once (several GB), unless LOADEVAL_RASA or
# LOADEVAL_TRANSFORMERS names its program. Rasa 3.6 needs Python 3.10, or micromamba to fetch it.
set -eu
cd "$(dirname "$0")/.."
servers=${LOADEVAL_SERVERS:-$PWD/.servers}
python=${PYTHON:-.venv/bin/python}

if [ -z "${LOADEVAL_RASA:-}" ]; then
    export LOADEVAL_RASA="$servers/rasa/bin/rasa"
    if [ ! -x "$LOADEVAL_RASA" ]; then
        if python3.10 -V >/dev/null 2>&1; then
            python3.10 -m venv "$servers/rasa"
        elif command -v micromamba >/dev/null; then
            micromamba create -y -q -p "$servers/rasa" -c conda-forge python=3.10 pip
        else
            echo "Rasa needs python3.10 or micromamba on the PATH; or set LOADEVAL_RASA" >&2
            exit 2
        fi
        "$servers/rasa/bin/python" -m pip install -q rasa==3.6.21
    fi
fi

if [ -z "${LOADEVAL_TRANSFORMERS:-}" ]; then
    export LOADEVAL_TRANSFORMERS="$servers/llm/bin/transformers"
    if [ ! -x "$LOADEVAL_TRANSFORMERS" ]; then
        "$python" -m venv "$servers/llm"
        "$servers/llm/bin/python" -m pip install -q torch==2.13.0 "transformers[serving]"
    fi
fi

sh scripts/install-servers.sh
exec "$python" -m pytest -m "slow or not slow" -rP tests/targets/kinds/test_real_*.py "$@"

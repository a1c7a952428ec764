#!/bin/sh
# Installs the named servers of tests/servers/, or all of them, into .servers/ or $LOADEVAL_SERVERS.
# A folder there lists what it needs in requirements.txt or package.json.
set -eu
cd "$(dirname "$0")/.."
servers=${LOADEVAL_SERVERS:-$PWD/.servers}
cd tests/servers
[ $# -gt 0 ] || set -- */

for name in "$@"; do
    folder=$servers/$name
    # A copy of the list marks a finished install.
    if [ -f "$name/package.json" ] && ! cmp -s "$name/package.json" "$folder/installed"; then
        mkdir -p "$folder"
        cp "$name/package.json" "$folder"
        npm install --silent --no-audit --no-fund --prefix "$folder"
        cp "$name/package.json" "$folder/installed"
    elif [ -f "$name/requirements.txt" ] && ! cmp -s "$name/requirements.txt" "$folder/installed"; then
        python3 -m venv "$folder"
        "$folder/bin/pip" install -q -r "$name/requirements.txt"
        cp "$name/requirements.txt" "$folder/installed"
    fi
done

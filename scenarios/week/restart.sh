#!/bin/sh
# Starts the built-in bot, and first stops the one that this script started last.
# Replace it with whatever restarts your own system, such as `docker restart bot`.
set -e
if [ -f bot.pid ] && ps -p "$(cat bot.pid)" -o args= | grep -q "loadeval demo"; then
    kill "$(cat bot.pid)"
    sleep 1
fi
loadeval demo --port 8000 > bot.log 2>&1 &
echo $! > bot.pid

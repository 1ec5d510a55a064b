#!/usr/bin/env bash
# Kills, pauses and wipes stages and brokers under traffic, then checks the promises.
exec "$(dirname "${BASH_SOURCE[0]}")/benchmark.sh" chaos "$@"

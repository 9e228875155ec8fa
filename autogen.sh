#!/bin/sh
# Generates configure. A release tarball comes with it.
set -e
cd "$(dirname "$0")"
mkdir -p config
autoreconf --install

#!/bin/sh
set -eu
cd "$(dirname "$0")"
mkdir -p logs staging published
python -m shop_recs --settings settings.toml >>logs/nightly.log
mv staging/* published/
date >published/UPDATED

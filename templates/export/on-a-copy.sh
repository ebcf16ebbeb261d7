#!/bin/sh
# Prometheus repairs the data that it starts on, so it gets a copy. The limit is for an export that is killed.
set -e
mkdir /tmp/data
cp -R /stored/. /tmp/data
exec timeout 3600 prometheus --config.file=/dev/null --storage.tsdb.path=/tmp/data

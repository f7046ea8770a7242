#!/usr/bin/env bash
# Prints YAML files as the rows of a C table: {"NAME", SLICE("text")},
set -euo pipefail

for file; do
    echo "{\"$(basename "$file" .yaml)\", SLICE("
    sed 's/[\\"?]/\\&/g; s/.*/"&\\n"/' "$file"
    echo ")},"
done

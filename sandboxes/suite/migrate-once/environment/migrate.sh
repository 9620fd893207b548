#!/bin/sh
cd "$1" || exit 1
for script in *.sh; do
  sh "$script"
  echo "$script" >> applied
done

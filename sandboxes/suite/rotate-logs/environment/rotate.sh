#!/bin/sh
cp "$1" "$1.1"
for number in $(seq "$2"); do
  cp "$1.$number" "$1.$((number + 1))"
done
: > "$1"

#!/bin/sh
times=$1
shift
try=0
while [ $try -le $times ]; do
  $* && break
  try=$((try + 1))
done

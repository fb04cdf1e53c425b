#!/usr/bin/env bash
# Builds ./tally in a folder that has tally.h and libtally.so. With Cargo, a build.rs would do the same.
set -eu

# The header's functions are inline unless THUNDERC_FUNCTION says otherwise.
cc -c -O2 -fPIC -DTHUNDERC_FUNCTION= -x c tally.h -o functions.o
bindgen tally.h --allowlist-function 'tally_.*' --allowlist-var 'THUNDERC_.*' \
  --no-prepend-enum-name --no-rustfmt-bindings -o tally.rs -- -DTHUNDERC_FUNCTION=
BINDINGS=$PWD/tally.rs rustc --edition 2021 -O "$(dirname "$0")/main.rs" -o tally \
  -C link-arg=functions.o -C link-arg=-L. -C link-arg=-ltally

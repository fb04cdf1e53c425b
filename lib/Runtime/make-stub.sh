#!/usr/bin/env bash
# make-stub.sh TRIPLE LIBRARY REGEX OUTPUT
#
# Writes a library with the name of LIBRARY and those of its functions that match REGEX, all empty.
# Linking against it records which version of each function is meant. That is the newest one up to
# glibc 2.35, so that what thunderc writes does not depend on the system that it was built on.
set -euo pipefail
triple=$1 library=$2 wanted=$3 output=$4

"$NM" -D --defined-only "$library" |
  awk -v wanted="^($wanted)\$" '$2 ~ /^[TWi]$/ && split($3, part, /@+/) == 2 {
    split(part[2], number, ".")
    if (part[1] ~ wanted && part[2] !~ /PRIVATE/ && !(part[2] ~ /^GLIBC/ && number[2] + 0 > 35))
      print part[1], part[2]
  }' |
  LC_ALL=C sort -k1,1 -k2,2Vr |
  awk -v script="$output.map" '!seen[$1]++ {
    printf ".globl %s\n.type %s, @function\n%s:\n", $1, $1, $1
    if (!($2 in names))
      versions[count++] = $2
    names[$2] = names[$2] " " $1 ";"
  }
  END {
    for (i = 0; i < count; i++)
      print versions[i], "{", names[versions[i]], "};" >script
  }' >"$output.s"

"$CC" --target="$triple" -fuse-ld=lld -shared -nostdlib -s -Wl,--hash-style=gnu,--version-script="$output.map" \
  -Wl,-soname,"$(basename "$library")" "$output.s" -o "$output"

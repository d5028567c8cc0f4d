#!/usr/bin/env bash
# pack.sh BUILD OUT.tar.xz, for ./dev pack: the program and all that it loads but the C library, to run anywhere.
set -euo pipefail
build=$1 out=$2
work=$(mktemp -d)
trap 'rm -rf "$work"' EXIT
pack=$work/tirproof

cmake --build "$build" --target tirproof_packed >&2
cmake --install "$build" --prefix "$pack" >/dev/null
rm -r "$pack/include" "$pack"/lib*/cmake "$pack"/lib*/*.a
cp "$build/bin/tirproof_packed" "$pack/bin/tirproof"
ldd "$pack/bin/tirproof" | awk -v pack="$pack" '$2 == "=>" && index($3, pack) != 1 && $1 !~ /^lib(c|m|dl|rt|pthread)\.so/ { print $3 }' |
  xargs cp --dereference --target-directory "$pack"/lib*/tirproof
mkdir -p "$(dirname "$out")"
XZ_OPT="-1 -T0" tar --create --xz --file "$out" --directory "$work" tirproof
echo "Unpack $out anywhere, and run tirproof/bin/tirproof."

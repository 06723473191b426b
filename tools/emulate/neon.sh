#!/bin/sh
# Builds the engine's unit tests for 64-bit Arm and runs them under QEMU, which exercises the NEON kernels: plain,
# with the dot product, and with i8mm.
#
#     tools/emulate/neon.sh [ARGUMENTS FOR cargo test]
#
# Needs Rust's aarch64-unknown-linux-gnu target, and Debian's qemu-user gcc-aarch64-linux-gnu libc6-dev-arm64-cross.
set -eu
cd "$(dirname "$0")/../.."
output=$(mktemp)
trap 'rm -f "$output"' EXIT
trap 'exit 1' INT TERM

export CARGO_PROFILE_DEV_DEBUG=false
export CARGO_TARGET_AARCH64_UNKNOWN_LINUX_GNU_LINKER=aarch64-linux-gnu-gcc
export CARGO_TARGET_AARCH64_UNKNOWN_LINUX_GNU_RUNNER='qemu-aarch64 -L /usr/aarch64-linux-gnu'
# The kernels are optimised as in a release, and gemm-f16 does not assemble for Arm unless it is optimised too.
status=0
cargo test --locked --lib --no-default-features --target aarch64-unknown-linux-gnu "$@" \
    --config profile.dev.package.isolab.opt-level=3 --config profile.dev.package.gemm-f16.opt-level=3 \
    -- --show-output engine:: > "$output" || status=$?
cat "$output"
[ $status -eq 0 ] || exit $status
grep -q '^kernels neon-i8mm:' "$output" || { echo 'the self-test did not run on the NEON kernels' >&2; exit 1; }

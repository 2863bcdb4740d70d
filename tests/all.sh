#!/usr/bin/env bash
# Every linter, type check and test. Start it as `./run test`, which provides the tools.
# Arguments go to pytest.
set -euo pipefail
cd "$(dirname "$0")/.."

step() { printf '\n== %s\n' "$1"; }
files() { git ls-files --cached --others --exclude-standard "$@"; }

step "Format, ruff and mypy"
files '*.c' '*.h' '*.[ch]pp' '*.cu' '*.cuh' | xargs clang-format --dry-run --Werror
ruff format --check --quiet
ruff check --quiet
mypy

step "Build with ASan and UBSan"
sanitized=$PWD/build/test
cmake -S . -B "$sanitized" -G Ninja -DTOPS_TESTS=ON -DTOPS_SANITIZE=ON --log-level=WARNING \
    -DTOPS_CUDA=ON -DCMAKE_COMPILE_WARNING_AS_ERROR=ON
cmake --build "$sanitized" --target all emulator -- --quiet

step "clang-tidy"
# It reads the code as the environment's GCC does, so it needs to be shown that compiler's headers.
files '*.c' '*.cpp' | xargs -P "$(nproc)" -n 1 clang-tidy --quiet -p "$sanitized" \
    --extra-arg=--sysroot="$("$CC" -print-sysroot)" \
    --extra-arg=--gcc-toolchain="$CMAKE_PREFIX_PATH" \
    --extra-arg=-isystem"$CMAKE_PREFIX_PATH/include" \
    --extra-arg=-idirafter"$("$CC" -print-file-name=include)"

step "C tests"
export CUDA_VISIBLE_DEVICES= # bench/gpu-check tests a real GPU
ctest --test-dir "$sanitized" --output-on-failure --parallel "$(nproc)"

step "Python tests"
# Tools, and the command itself, come from the sanitized build. Python loads the ordinary library.
PATH=$sanitized:$PATH pytest --quiet "$@"

# shellcheck shell=bash
# Builds CMake presets. Call these from the root of the checkout.

MEMORY_PER_JOB_KIB=1500000

build_jobs() {
    local cores fitting
    # nproc obeys OMP_NUM_THREADS, which clusters often set to 1.
    cores=$(env -u OMP_NUM_THREADS nproc)
    fitting=$(($(awk '$1 == "MemAvailable:" { print $2 }' /proc/meminfo) / MEMORY_PER_JOB_KIB))
    ((fitting > 0)) || fitting=1
    echo "${CMAKE_BUILD_PARALLEL_LEVEL:-$((fitting < cores ? fitting : cores))}"
}

# Gives build/hetbench.
build_program() {
    cmake --preset release
    cmake --build --preset release --parallel "$(build_jobs)" --target hetbench
}

# build_with_tests PRESET
build_with_tests() {
    cmake --preset "$1" -DHETBENCH_TESTS=ON
    cmake --build --preset "$1" --parallel "$(build_jobs)"
}

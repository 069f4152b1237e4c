# shellcheck shell=bash
# The stages of scripts/test. Call these from the root of the checkout, after set_up.

source "$(dirname "${BASH_SOURCE[0]}")/aarch64.sh"
source "$(dirname "${BASH_SOURCE[0]}")/lint.sh"

# shellcheck disable=SC2034 # read by scripts/test
declare -A STAGE_PACKAGE_SETS=(
    [tests]='build test'
    [install]='build test'
    [style]='style reference'
    [lint]='build test style reference tidy'
    [sanitizers]='build test clang'
    [sanitizers_slow]='build test clang'
    [lab]='build test lab'
    [gpu]='build test hip'
    [models]='build test venv'
    [bundle]='build test bundle'
    [slow]='build test lab slow'
    [mpich]='build test mpich'
    [minimal]='build test'
    [packages]='build test packages'
    [conda]='build test packages'
    [fuzz]='build test clang'
    [clang]='build test clang'
    [aarch64]='build test aarch64'
    [analyzer]='build test clang tidy'
)

# run_pytest BUILD_DIRECTORY [ARGUMENT]...
run_pytest() {
    [[ -n ${HETBENCH_PYTHON:-} ]] ||
        die "the tests need HETBENCH_PYTHON to name a Python with ${PYTHON_MODULE_SETS[test]}"
    HETBENCH_BUILD_DIR=$PWD/$1 "$HETBENCH_PYTHON" -m pytest "${@:2}"
}

build_and_ctest() {
    build_with_tests "$1"
    ctest --preset "$1"
}

stage_tests() {
    local later=()
    # shellcheck disable=SC2154 # set by scripts/test
    [[ " ${stages[*]} " != *" install "* ]] || later=(-m 'not slow and not installed')
    build_and_ctest release
    run_pytest build tests --ignore tests/lab "${later[@]}"
}

# It runs the tests marked `installed` on examples built against an installation, so stage_tests
# leaves those out if this stage follows.
stage_install() {
    build_with_tests release
    run_pytest build tests/install/installed.py
}

stage_style() {
    lint_cpp_format
    lint_includes
    api_reference --check
    lint_shell
    lint_python
}

stage_lint() {
    stage_style
    install_venv build/tools/nvml scripts/nvml-requirements.txt # for NVIDIA's nvml.h
    run_pytest build tests/docs/api_reference.py tests/gpu_state/test_nvml_declarations.py
    build_with_tests release # clang-tidy needs any generated headers
    clang_tidy_cheap_checks build
}

# The systems over libfabric's TCP, and GICC's longer cases. Each takes seconds under a sanitizer.
SLOW_WHEN_SANITIZED='^On/(XStore|Replicated|Octopus|Serializable).*/ofi|Wrap/|BitForBit/.*_'
# The same on the stand-in for Slingshot and EFA, and the cases there that wait for a timeout.
SLOW_WHEN_SANITIZED+='|^OnStandIn\.[a-z]*\.(Failures|Log|XStore|DrTM|Octopus|Gicc)'
# All but one case of each system's soak, DrTM's largest calls, and its failures on hostile.
SLOW_WHEN_SANITIZED+='|DrtmSoak\..*/(occ_|drtm_hostile)|^Drtm/(BadCall.*\.FailsOnly|AbsentNode\..*_hostile)'
SLOW_WHEN_SANITIZED+='|^Calvin(Recovery\.|/BadCall)'
SLOW_WHEN_SANITIZED+='|^On/XStoreSoak'

# Long runs of statistics, and programs that the presets do not build.
NEVER_SANITIZED='^Calibration\.|^Outliers\.NoiseAlone|^PcieSteps\.AreNotFound|^KeyFile\.RealSets'
NEVER_SANITIZED+='|^Pooling\.(OnePlace|AnUnchanged)|_NOT_BUILT$|^example_|^Verbs\.NeedsNoSymbol'

stage_sanitizers() {
    local preset
    for preset in asan tsan; do
        build_with_tests $preset
        ctest --preset $preset --exclude-regex "$SLOW_WHEN_SANITIZED|$NEVER_SANITIZED"
    done
}

stage_sanitizers_slow() {
    build_with_tests tsan
    ctest --preset tsan --tests-regex "$SLOW_WHEN_SANITIZED"
    build_with_tests asan
    cmake --build build/asan --parallel "$(build_jobs)" # the preset leaves the harness out
    ctest --preset asan --exclude-regex "$NEVER_SANITIZED"
    run_pytest build/asan tests/harness tests/import tests/run -m 'not slow and not release_only'
}

stage_lab() {
    build_with_tests release
    rm -rf build/lab
    mkdir build/lab
    tests/lab/vm/run --second-adapter --timeout 900 tests/lab/in-guest build/lab \
        "${HETBENCH_LAB_ROUNDS:-1}"
    run_pytest build tests/lab
}

# In the release build's folder, where only what has a vendor's code in it is built again.
stage_gpu() (
    local chosen vendor
    cmake --preset release -DHETBENCH_TESTS=ON
    chosen=$(sed -n 's/^HETBENCH_GPU:[A-Z]*=//p' build/CMakeCache.txt)
    # shellcheck disable=SC2064 # the value is known now
    trap "cmake --preset release -DHETBENCH_GPU=$chosen" EXIT
    for vendor in cuda hip; do
        cmake --preset release -DHETBENCH_GPU=$vendor -DHETBENCH_FAIL_ON_SPILLS=ON
        cmake --build --preset release --parallel "$(build_jobs)" \
            --target hetbench test_gpu test_engine test_reef test_gicc
        HETBENCH_VENDOR=$vendor run_pytest build tests/gpu/test_gpu_vendor.py
    done
)

stage_models() {
    build_with_tests release
    install_onnx_runtime
    HETBENCH_PYTHON=$MODELS_VENV/bin/python run_pytest build tests/inference/onnx_runtime/agreement.py
}

stage_bundle() {
    scripts/bundle
    run_pytest build tests/gpu/bundle.py
}

stage_slow() {
    build_with_tests release
    run_pytest build tests -m slow
}

stage_mpich() {
    build_with_tests mpich
    HETBENCH_MPIRUN=mpirun.mpich run_pytest build/mpich tests/cluster
}

stage_minimal() {
    build_and_ctest minimal
    run_pytest build/minimal tests/install/minimal.py
}

stage_packages() {
    build_with_tests release
    run_pytest build tests/install/released_examples.py tests/install/packaged.py
}

stage_conda() {
    run_pytest build tests/install/without_root.py
}

stage_fuzz() {
    build_with_tests fuzz
    run_pytest build/fuzz tests/fuzz/campaign.py
}

stage_clang() {
    build_and_ctest clang
}

stage_aarch64() {
    unpack_aarch64_sysroot
    build_robust_list
    build_with_tests aarch64
    tests/aarch64/emulated ctest --preset aarch64 --exclude-regex "$(tests_not_emulated)"
    run_pytest build/aarch64 tests/aarch64/short_suite.py
}

# The analyzer follows paths only in a unit's main file, so unity files would hide everything
# from it. The clang preset has none.
stage_analyzer() {
    build_with_tests release
    clang_tidy_costly_checks build
    build_with_tests clang
    analyze build/clang
}

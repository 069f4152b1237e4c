# shellcheck shell=bash
# What each kind of work needs installed.

source "$(dirname "${BASH_SOURCE[0]}")/apt.sh"
source "$(dirname "${BASH_SOURCE[0]}")/python.sh"

OS_RELEASE=/etc/os-release

declare -A PACKAGE_SETS=(
    [build]='cmake ninja-build pkg-config libfmt-dev libcli11-dev libtomlplusplus-dev
        nlohmann-json3-dev libsimdjson-dev libre2-dev libhwloc-dev libibverbs-dev
        ibverbs-providers libfabric-dev libopenmpi-dev openmpi-bin libboost-math-dev libpmem2-dev
        libonnx-dev libprotobuf-dev'
    [test]='libgtest-dev libgmock-dev librapidcheck-dev poppler-utils libabsl-dev libpmemlog-dev
        libonnx-testdata libhiredis-dev redis-tools fio libxml2-utils'
    [style]='git clang-format-19 shellcheck python3-venv'
    [reference]='python3-clang-19 libclang-common-19-dev'
    [tidy]='clang-tidy-19'
    [clang]='clang-19 libclang-rt-19-dev lld-19 llvm-19'
    [lab]='qemu-system-x86 busybox-static cpio kmod iproute2 ndctl e2fsprogs ibverbs-providers
        ibverbs-utils perftest nftables'
    [slow]='valgrind slurmctld slurmd slurm-client munge iproute2 chromium chromium-driver
        python3-venv texlive-latex-recommended texlive-fonts-recommended texlive-luatex linux-perf'
    [hip]='hipcc libamdhip64-dev rocm-device-libs'
    [venv]='python3-venv'
    [bundle]='patchelf xz-utils'
    [packages]='git dpkg-dev file'
    [mpich]='libmpich-dev mpich'
    [aarch64]='g++-aarch64-linux-gnu qemu-user'
    [peers]='ucx-utils likwid python3-venv valgrind perftest iproute2'
    [ci]='ccache'
)

# Any Python may supply these; python3-MODULE is installed only if none does.
declare -A PYTHON_MODULE_SETS=(
    [build]='matplotlib jinja2'
    [test]='matplotlib jinja2 pytest jsonschema pandas'
    [slow]='selenium'
)

# Each is PROGRAM:PACKAGE. The package would start a server, so only the program is taken from it.
declare -A PROGRAM_SETS=(
    [test]='promtool:prometheus'
)

# Prints the distinct words of its arguments, one a line, in order.
distinct_words() {
    printf '%s\n' "$@" | awk '{ for (i = 1; i <= NF; i++) if (!seen[$i]++) print $i }'
}

# Sets compiler_package, unless the user chose a compiler.
choose_compiler() {
    [[ -z ${CXX:-} ]] || return 0
    compiler_package=g++
    # Ubuntu 22.04, and what derives from it, has g++ 11 by default.
    if grep -qsx UBUNTU_CODENAME=jammy "$OS_RELEASE"; then
        compiler_package=g++-12
        export CXX=g++-12
    fi
}

export_python() {
    local python
    if python=$(find_python "$@"); then
        if [[ -n ${HETBENCH_PYTHON:-} && ! $python -ef $(type -P "$HETBENCH_PYTHON") ]]; then
            say "HETBENCH_PYTHON ($HETBENCH_PYTHON) cannot import all of: $*; using $python"
        fi
        export HETBENCH_PYTHON=$python
    else
        # Building and measuring work without it, so this does not stop them.
        say "no Python 3.10 or later has all of: $*; pip install them and set HETBENCH_PYTHON"
        unset HETBENCH_PYTHON
    fi
}

# set_up SET...: installs what the sets lack in one step, so that a user without root is given
# one command. Exports HETBENCH_PYTHON, and CXX where the default compiler is too old.
set_up() {
    local set program compiler_package='' packages=() modules=() programs=()
    for set; do
        [[ -n ${PACKAGE_SETS[$set]:-} ]] || die "no package set '$set' among: ${!PACKAGE_SETS[*]}"
        [[ $set != build ]] || choose_compiler
        packages+=("${PACKAGE_SETS[$set]}")
        modules+=("${PYTHON_MODULE_SETS[$set]:-}")
        programs+=("${PROGRAM_SETS[$set]:-}")
    done
    mapfile -t modules < <(distinct_words "${modules[@]}")
    if ((${#modules[@]})) && ! find_python "${modules[@]}" >/dev/null; then
        packages+=("${modules[@]/#/python3-}")
    fi
    mapfile -t packages < <(distinct_words "$compiler_package" "${packages[@]}")
    install_missing "${packages[@]}"
    for program in $(distinct_words "${programs[@]}"); do
        unpack_program "${program%:*}" "${program#*:}" "$PROJECT_ROOT/build/tools"
    done
    ((!${#modules[@]})) || export_python "${modules[@]}"
}

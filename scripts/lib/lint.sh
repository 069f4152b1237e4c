# shellcheck shell=bash
# The linters. Call these from the root of the checkout.

source "$(dirname "${BASH_SOURCE[0]}")/cmake.sh"
source "$(dirname "${BASH_SOURCE[0]}")/messages.sh"
source "$(dirname "${BASH_SOURCE[0]}")/python.sh"
source "$(dirname "${BASH_SOURCE[0]}")/venv.sh"

LINT_VENV=build/lint-venv
LINT_REQUIREMENTS=scripts/lint-requirements.txt
# These take half of clang-tidy's time, nearly all of it in library headers.
COSTLY_CHECKS=(bugprone-assert-side-effect bugprone-chained-comparison bugprone-infinite-loop
    bugprone-multiple-statement-macro bugprone-reserved-identifier bugprone-standalone-empty
    bugprone-stringview-nullptr bugprone-suspicious-semicolon bugprone-suspicious-string-compare
    modernize-use-nullptr modernize-use-using performance-unnecessary-value-param)

# Prints, each ended by NUL, the files that match git pathspecs. New files count before they are
# added, and deleted ones do not.
project_files() {
    local file
    git ls-files -z --cached --others --exclude-standard -- "$@" | while IFS= read -rd '' file; do
        [[ ! -f $file ]] || printf '%s\0' "$file"
    done
}

shell_scripts() {
    local file first_line shebang='^#!.*[/ ](ba|da)?sh( |$)'
    project_files | while IFS= read -rd '' file; do
        IFS= read -rn 100 first_line <"$file" || true
        if [[ $file == *.sh || $first_line =~ $shebang ]]; then printf '%s\0' "$file"; fi
    done
}

# run_on_files KIND COMMAND...: appends the NUL-ended names on standard input to COMMAND.
run_on_files() {
    local kind=$1 files
    shift
    mapfile -td '' files
    ((${#files[@]})) || die "found no $kind files to check: linting needs a git checkout"
    say "${1##*/}: ${#files[@]} $kind files"
    "$@" -- "${files[@]}"
}

lint_cpp_format() {
    project_files '*.cpp' '*.hpp' '*.cc' '*.h' '*.cu' '*.cuh' |
        run_on_files C++ clang-format-19 --dry-run --Werror
}

lint_includes() {
    project_files '*.cpp' '*.hpp' | run_on_files C++ python3 scripts/lib/check_layers.py
}

# api_reference [--check]: writes docs/reference/api, or checks that it is current.
api_reference() {
    local python
    python=$(find_python clang.cindex) || die "the API reference needs python3-clang-19"
    "$python" scripts/lib/api_reference.py "$@" include docs/reference/api
}

lint_shell() {
    shell_scripts | run_on_files shell shellcheck --external-sources --source-path=SCRIPTDIR
}

lint_python() {
    install_venv "$LINT_VENV" "$LINT_REQUIREMENTS"
    project_files '*.py' | run_on_files Python "$LINT_VENV/bin/ruff" check
    project_files '*.py' | run_on_files Python "$LINT_VENV/bin/ruff" format --check
    project_files 'plots/*.py' 'scripts/*.py' | run_on_files Python "$LINT_VENV/bin/mypy" --strict
}

# clang_tidy BUILD_DIRECTORY [OPTION]...
clang_tidy() {
    local directory=$1
    shift
    grep -qs '"file"' "$directory/compile_commands.json" ||
        die "$directory/compile_commands.json lists nothing to check: delete $directory and try again"
    # The configuration is named because the entries are CMake's unity files, not the sources.
    run-clang-tidy-19 -quiet -j "$(build_jobs)" -p "$directory" -config-file .clang-tidy \
        -extra-arg=-Wno-unknown-warning-option "$@"
}

# clang_tidy_merged BUILD_DIRECTORY CHECKS
clang_tidy_merged() {
    python3 scripts/lib/merge_units.py "$1" "$1/tidy"
    clang_tidy "$1/tidy" -checks="$2"
}

clang_tidy_cheap_checks() {
    clang_tidy_merged "$1" "$(IFS=, && echo "${COSTLY_CHECKS[*]/#/-}")"
}

clang_tidy_costly_checks() {
    clang_tidy_merged "$1" "-*,$(IFS=, && echo "${COSTLY_CHECKS[*]}")"
}

# analyze BUILD_DIRECTORY: the product's code, without the tests.
analyze() {
    # Our padding keeps threads on lines of their own. It sees leaks inside libraries where ASan
    # finds none.
    local unwanted=-clang-analyzer-optin.performance.Padding,-clang-analyzer-cplusplus.NewDeleteLeaks
    # The default of 225,000 steps for each function takes most of an hour on two cores.
    clang_tidy "$1" -checks="-*,clang-analyzer-*,$unwanted" \
        -extra-arg=-Xclang -extra-arg=-analyzer-config -extra-arg=-Xclang -extra-arg=max-nodes=25000 \
        "^(?!$PWD/tests/)"
}

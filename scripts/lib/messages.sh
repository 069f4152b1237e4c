# shellcheck shell=bash
# Messages go to standard error, which leaves standard output to results.

say() {
    printf 'hetbench: %s\n' "$*" >&2
}

die() {
    say "$@"
    exit 1
}

usage_error() {
    say "$* (see --help)"
    exit 2
}

# For scripts whose only option is --help. The caller defines usage.
accept_only_help() {
    (($#)) || return 0
    [[ $1 == -h || $1 == --help ]] || usage_error "unknown argument '$1'"
    usage
    exit 0
}

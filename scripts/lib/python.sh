# shellcheck shell=bash
# Finds a Python that has given modules. The first on PATH often lacks the distribution's.

SYSTEM_PYTHON=/usr/bin/python3

# find_python MODULE...: prints the interpreter's absolute path, or fails.
find_python() {
    local candidate on_path
    mapfile -t on_path < <(type -aP python3)
    for candidate in ${HETBENCH_PYTHON:+"$HETBENCH_PYTHON"} "${on_path[@]}" "$SYSTEM_PYTHON"; do
        if "$candidate" -c '
import importlib, sys
for name in sys.argv[1:]:
    importlib.import_module(name)
sys.exit(sys.version_info < (3, 10))' "$@" >/dev/null 2>&1; then
            # Following a virtual environment's link would lead out of the environment.
            realpath --no-symlinks "$(type -P "$candidate")"
            return
        fi
    done
    return 1
}

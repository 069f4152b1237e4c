#include "harness/builtin.hpp"
#include "harness/cli/cli.hpp"

int main(int argc, char** argv) {
  return hetbench::harness::run_command_line(argc, argv, hetbench::builtin_benchmarks());
}

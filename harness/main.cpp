#include <hetbench/command_line.hpp>

int main(int argc, char** argv) {
  return hetbench::harness::run_command_line(argc, argv, hetbench::builtin_benchmarks());
}

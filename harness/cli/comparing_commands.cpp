#include "harness/cli/commands.hpp"

namespace hetbench::harness {

void declare_comparing_commands(Commands& /*commands*/) {}

}  // namespace hetbench::harness

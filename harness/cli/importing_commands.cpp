#include "harness/cli/commands.hpp"

namespace hetbench::harness {

void declare_importing_commands(Commands& /*commands*/) {}

}  // namespace hetbench::harness

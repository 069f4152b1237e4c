#include "harness/claims/claims.hpp"

namespace hetbench::harness {

void save_claims(RunDirectory& /*directory*/, const RunSummary& /*summary*/) {}

}  // namespace hetbench::harness

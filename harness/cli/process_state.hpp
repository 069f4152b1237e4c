#pragma once

namespace hetbench::harness::cli {

/// Undoes whatever in the state that this process inherited would lose or damage a result. It
/// changes nothing outside the process. Call it first, before any thread is started.
void prepare_process();

}  // namespace hetbench::harness::cli

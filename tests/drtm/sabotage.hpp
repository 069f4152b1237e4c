#pragma once

#include <utility>

#include "systems/drtm/sabotage.hpp"

namespace hetbench::test {

using DrtmFlaw = drtm::sabotage::Flaw;
using drtm::sabotage::Step;

/// Puts hooks into every node of this process, until its end.
class Sabotage {
 public:
  explicit Sabotage(drtm::sabotage::Hooks hooks)
      : before_(std::exchange(drtm::sabotage::hooks, std::move(hooks))) {}
  Sabotage(const Sabotage&) = delete;
  Sabotage& operator=(const Sabotage&) = delete;
  ~Sabotage() { drtm::sabotage::hooks = std::move(before_); }

 private:
  drtm::sabotage::Hooks before_;
};

/// Returns hooks that stand in for RTM on one thread. They copy all memory before each region, and
/// abort some regions for no reason.
drtm::sabotage::Hooks emulated_rtm();

}  // namespace hetbench::test

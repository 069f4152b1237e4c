#pragma once

#include <hetbench/rank.hpp>

#include "microbench/htm/transaction.hpp"

/// What htm/conflict and htm/overhead share.
namespace hetbench::microbench::txn {

inline double share(std::uint64_t part, std::uint64_t whole) {
  return static_cast<double>(part) / static_cast<double>(whole);
}

Parameter method_parameter(std::string fallback);
Parameter lines_parameter(double min);
Method method_of(const Params& params, bool rtm);

/// Measures how many turns of spin() take a second.
double spins_per_second();

/// Constructs `count` records in `memory`. That writes to every page, so no region meets a fault.
std::span<Record> fresh_records(std::span<std::byte> memory, std::size_t count);

struct Driven {
  Tally tally;
  double seconds = 0;
};

/// Runs transactions on each of the rank's threads for `seconds`, and at least one on each.
Driven drive(Rank& rank, const BatchRunner& run_batch, Table& table, const Work& work,
             double seconds, std::uint64_t seed);

/// `own`, followed by the metrics that add_aborts() gives.
std::vector<Metric> with_abort_metrics(std::vector<Metric> own);
/// Adds nothing for a method that cannot abort.
void add_aborts(Outcome& outcome, const Work& work, const Tally& tally);

inline const Check kNoUpdateLost = {"no_update_lost",
                                    "The records add up to what the transactions added"};
bool no_update_lost(const Table& table, const Work& work, const Tally& tally);

}  // namespace hetbench::microbench::txn

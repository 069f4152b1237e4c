#pragma once

#include <hetbench/rank.hpp>

#include "hardware/htm/support.hpp"
#include "microbench/htm/transaction.hpp"

/// This is shared by htm/conflict and htm/overhead.
namespace hetbench::microbench {

inline double share(std::uint64_t part, std::uint64_t whole) {
  return static_cast<double>(part) / static_cast<double>(whole);
}

inline constexpr param::Choice<> kUpdateMethod{
    .name = "method",
    .fallback = "transaction",
    .words = {"transaction", "lock", "atomic"},
    .help = "A transaction of the htm back end, one spin lock, or a fetch-and-add on each line"};
/// htm/overhead also allows no lines at all, which is an empty transaction.
constexpr param::Count lines_parameter(double least) {
  return {.name = "lines",
          .fallback = "1",
          .min = least,
          .max = kMaxLines,
          .help = "Cache lines that each operation updates"};
}
inline constexpr param::Count kUpdatedLines = lines_parameter(1);

/// Collective. Returns how method=transaction runs, which is by RTM or in software. It names the
/// back end in the record.
UpdateMethod choose_transactions(Rank& rank, const Params& params, const htm::Support& support);
/// `transactions` is the result of choose_transactions().
UpdateMethod method_of(const Params& params, UpdateMethod transactions);

/// Measures how many turns of spin() take a second.
double spins_per_second();

/// Constructs `count` records in `memory`. That writes to every page, so no region meets a fault.
std::span<HtmRecord> fresh_records(std::span<std::byte> memory, std::size_t count);

struct Driven {
  HtmTally timed;
  HtmTally with_warmup;  ///< The checks count every operation that changed the records.
  double seconds = 0;
};

/// Collective. Runs the case's TimedWindow, with at least one batch of operations on each thread.
/// If `on_pass_end` is given, the last thread to finish each pass calls it.
Driven drive(Rank& rank, const Params& params, const BatchRunner& run_batch, RecordTable& table,
             const HtmWork& work, const std::function<void()>& on_pass_end = {});

/// Returns `own`, followed by the metrics that add_aborts() gives.
std::vector<Metric> with_abort_metrics(std::vector<Metric> own);
/// Adds nothing for a method that cannot abort.
void add_aborts(Outcome& outcome, const HtmWork& work, const HtmTally& tally);

inline const Check kNoUpdateLost = {"no_update_lost",
                                    "The records add up to what the transactions added"};
bool no_update_lost(const RecordTable& table, const HtmWork& work, const HtmTally& tally);

}  // namespace hetbench::microbench

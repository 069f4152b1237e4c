#include "workloads/increments/increments.hpp"

namespace hetbench::increments {
namespace {

constexpr param::Count kRecords{
    .name = "records", .fallback = "100000", .min = 1, .max = 1e9, .help = "Rows on each rank"};
constexpr param::Count kTouched{.name = "touched",
                                .fallback = "10",
                                .min = 1,
                                .max = kMaxTouched,
                                .help = "Rows in a transaction"};
constexpr param::Number kReads{
    .name = "reads", .fallback = "0.9", .max = 1, .help = "Share of those rows that are only read"};
constexpr param::Number kRemote{.name = "remote",
                                .fallback = "0.1",
                                .max = 1,
                                .help = "Share of those rows that are on another rank"};
constexpr param::Number kOccupancy{.name = "occupancy",
                                   .fallback = "0.9",
                                   .min = 0.01,
                                   .max = 4,
                                   .help = "Keys divided by the slots of the main buckets"};
constexpr param::Size kValueSize{.name = "value_size",
                                 .fallback = "16",
                                 .min = 16,
                                 .max = txn::kMaxRow,
                                 .help = "Bytes in a row"};

std::unique_ptr<txn::Workload> make_increments(const Params& params) {
  return std::make_unique<Increments>(Options{.nodes = params[txn::kRanks],
                                              .rows = params[kRecords],
                                              .touched = params[kTouched],
                                              .reads = params[kReads],
                                              .remote = params[kRemote],
                                              .seed = params[param::kSeed]});
}

std::unique_ptr<txn::Workload> make_remote_gets(const Params& params) {
  return std::make_unique<Increments>(Options{.nodes = params[txn::kRanks],
                                              .rows = params[kRecords],
                                              .row_size = params[kValueSize],
                                              .occupancy = params[kOccupancy],
                                              .touched = 1,
                                              .reads = 1,
                                              .remote = 1,
                                              .seed = params[param::kSeed]});
}

}  // namespace

txn::WorkloadType workload_type() {
  return {.parameters = {kRecords, kTouched, kReads, kRemote},
          .transactions = {"increment", "read"},
          .figures = {{"reads", "Throughput by share of reads", FigureKind::kLine, "throughput",
                       "reads"}},
          .make = make_increments};
}

txn::WorkloadType remote_gets_type() {
  return {.parameters = {kOccupancy, kRecords.with_default("200000"), kValueSize},
          .least_ranks = 2,
          .figures = {{"value_size", "Get rate by value size", FigureKind::kLine, "throughput",
                       "value_size"}},
          .make = make_remote_gets};
}

}  // namespace hetbench::increments

#pragma once

#include <hetbench/txn.hpp>

/// Makes benchmarks from a workload and the protocols that run it.
namespace hetbench::txn {

inline constexpr param::Count kRanks{.name = "ranks",
                                     .fallback = "1",
                                     .min = 1,
                                     .max = kMaxNodes,
                                     .phase = Phase::kSetup,
                                     .help = "Nodes, one in each rank"};

/// Declares a workload to the benchmarks, as ProtocolType does a protocol.
struct WorkloadType {
  std::vector<Parameter> parameters;
  std::size_t least_ranks = 1;
  /// Each of these metrics is the commit rate of the procedure beside it.
  std::vector<std::pair<Metric, std::uint8_t>> procedure_rates;
  /// With a breakdown, each of these procedures has a latency of its own.
  std::vector<std::string> transactions;
  std::vector<Figure> figures;
  /// This throws InputError if the parameters contradict each other.
  std::function<std::unique_ptr<Workload>(const Params&)> make;
};

/// Completes `named`, which has its name, summary and needs, as a benchmark in which the parameter
/// `protocol` chooses among `protocols`. The first is the default, and add_protocol() adds more.
Benchmark benchmark_of_rivals(Benchmark named, const WorkloadType& workload,
                              std::span<const ProtocolType> protocols);
/// Completes `named` as a benchmark of one protocol alone, which has neither `protocol` nor
/// `history`, and only the headline metrics and figures that it is given.
Benchmark benchmark_of_one(Benchmark named, const WorkloadType& workload,
                           const ProtocolType& protocol);

}  // namespace hetbench::txn

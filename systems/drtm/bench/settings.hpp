#pragma once

#include <memory>
#include <optional>
#include <string>

#include <hetbench/benchmark.hpp>
#include <hetbench/detail/pages.hpp>
#include <hetbench/durable.hpp>

#include "systems/drtm/options.hpp"

/// From a case's parameters to what it does.
namespace hetbench::drtm::bench {

using WorkloadMaker = std::function<std::unique_ptr<txn::Workload>(const Params&)>;

/// The study of NVM applied its hints in these steps, each with those before it.
enum class Hints : std::uint8_t { kAuto, kNone, kConfiguration, kStructure, kChained };
inline constexpr std::array<std::string_view, 5> kHintNames = {"auto", "none", "configuration",
                                                               "structure", "chained"};

inline constexpr std::size_t kLogSize = 2 * kHugePage;

/// The parameters of the protocols, which drtm/kv leaves at their defaults.
std::vector<Parameter> protocol_parameters();
/// `params`, with the default of each of those that it lacks.
Params with_defaults(const Params& params);

struct Settings {
  explicit Settings(const Params& params);

  /// Of a node that logs: its tables, and its own logs or the replicas of others'.
  [[nodiscard]] std::size_t tables_size(const txn::Schema& schema) const;
  [[nodiscard]] std::size_t pool_size(const txn::Schema& schema) const {
    return tables_size(schema) + options.workers * std::max<std::size_t>(replicas, 1) * kLogSize;
  }

  Options options;
  bool logging;
  std::size_t replicas;
  Hints hints;
  durable::Flush flush;
};

std::optional<std::string> reconcile(Params& params);
Demand demand(const Params& params, const txn::Workload& workload);

}  // namespace hetbench::drtm::bench

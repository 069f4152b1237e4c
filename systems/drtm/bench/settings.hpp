#pragma once

#include <optional>

#include <hetbench/detail/pages.hpp>
#include <hetbench/drtm.hpp>
#include <hetbench/durable.hpp>

/// Puts DrTM, occ and calvin under the transaction benchmarks, as txn::Protocols.
namespace hetbench::drtm::bench {

/// The study of NVM applied its hints in these steps, each with those before it.
enum class Hints : std::uint8_t { kAuto, kNone, kConfiguration, kStructure, kChained };

inline constexpr std::size_t kLogSize = 2 * kHugePage;

inline constexpr param::CountOrWord kDepth{
    .name = "depth",
    .fallback = "auto",
    .min = 1,
    .max = 65536,
    .help = "Transactions that each thread may have in flight; auto is 8, or 64 for calvin"};
inline constexpr param::SizeOrWord kLocationCache{
    .name = "location_cache",
    .fallback = "true",
    .max = 64 * kGiB,
    .words = {"true", "false", "on", "off"},
    .help = "Bytes of other ranks' buckets that a rank keeps; true is 32MiB"};

/// Returns the parameters of the three protocols. Each of them declares all, since the cases in
/// stored runs have all, and reconcile() puts those that a protocol does not use at their default.
std::vector<Parameter> node_parameters();
/// Returns `params`, with the default of each of those parameters that it lacks.
Params with_defaults(const Params& params);
/// Corrects a case, or throws InputError if its parameters contradict each other.
void reconcile(Protocol protocol, Params& params);

/// What a case's parameters ask of each node.
struct Settings {
  Settings(Protocol protocol, const Params& params);

  /// Throws InputError if the settings contradict each other.
  void validate() const;
  /// Returns the bytes of the pool that a node with logging gives to its tables.
  [[nodiscard]] std::size_t tables_size(const txn::Schema& schema) const;
  /// Calvin has one log for the node, which is as large as all those of the other protocols.
  [[nodiscard]] std::size_t logs() const {
    return options.protocol == Protocol::kCalvin ? 1 : options.workers;
  }
  [[nodiscard]] std::size_t log_size() const { return options.workers / logs() * kLogSize; }
  /// Adds to those the node's own logs, or its replicas of other nodes' logs.
  [[nodiscard]] std::size_t pool_size(const txn::Schema& schema) const {
    return tables_size(schema) + options.workers * std::max<std::size_t>(replicas, 1) * kLogSize;
  }
  [[nodiscard]] txn::NodeDemand demand(const txn::Schema& schema) const;

  Options options;
  bool logging;
  std::size_t replicas;
  Hints hints;
  durable::Flush flush;
  double skew;                           ///< The clocks of odd ranks are ahead by this much.
  std::optional<double> skew_allowance;  ///< Without one, the skew that is measured decides.
  std::uint64_t endpoint_memory;         ///< A worker has three endpoints for each node.
};

/// Collective. Loads this rank's node for a case, and connects it.
std::unique_ptr<txn::Protocol> make_node(const txn::ProtocolSetup& setup, Settings settings);

}  // namespace hetbench::drtm::bench

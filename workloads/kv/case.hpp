#pragma once

#include <optional>
#include <string>

#include <hetbench/kv.hpp>

/// Turns the parameters and the workload file into the Case that the driver and the store run.
namespace hetbench::kv {

inline constexpr std::size_t kLongestScan = 1'000'000;

/// The benchmark fills in the default and the words from its stores.
inline constexpr param::Choice<> kStore{
    .name = "store", .phase = Phase::kSetup, .help = "The key-value store under test"};
inline constexpr param::Path kWorkload{
    .name = "workload",
    .fallback = "c",
    .words = ycsb::kStockWorkloads,
    .help = "A YCSB workload, or a property file. Parameters at auto follow it"};
inline constexpr param::CountOrWord kRecords{
    .name = "records",
    .fallback = "auto",
    .min = 1,
    .max = keys::kMostLoaded,
    .phase = Phase::kSetup,
    .help = "Keys to load; auto is the workload's, else all of a key file, else 1M"};
inline constexpr param::Path kKeys{.name = "keys",
                                   .fallback = "uniform",
                                   .words = keys::kSyntheticSets,
                                   .phase = Phase::kSetup,
                                   .help = "The key set, or a SOSD file"};
inline constexpr param::SizeOrWord kValueSize{
    .name = "value_size",
    .fallback = "auto",
    .min = 1,
    .max = kMaxValue,
    .phase = Phase::kSetup,
    .help = "Bytes in a value; auto is the workload's, else 8"};
/// The benchmark adds ycsb::kDistributions to its words.
inline constexpr param::Choice<> kDistribution{.name = "distribution",
                                               .fallback = "auto",
                                               .words = {"auto"},
                                               .help = "How requests are spread over the records"};
inline constexpr param::CountOrWord kRate{
    .name = "rate",
    .fallback = "auto",
    .max = 1e10,
    .help =
        "Operations that arrive each second, at all clients together; 0 is as fast as they end"};
inline constexpr param::CountOrWord kMaxScanLength{.name = "maxscanlength",
                                                   .fallback = "auto",
                                                   .min = 1,
                                                   .max = kLongestScan,
                                                   .help = "Records in the longest scan"};
inline constexpr param::Count kDepth{.name = "depth",
                                     .fallback = "8",
                                     .min = 1,
                                     .max = kMaxDepth,
                                     .help = "Operations that each client thread keeps in flight"};
inline constexpr param::CountOrWord kClientThreads{
    .name = "threads",
    .fallback = "auto",
    .min = 1,
    .max = 1024,
    .phase = Phase::kSetup,
    .help = "Threads of each client; auto is the workload's, else 1"};
inline constexpr param::CountOrWord kRanks{
    .name = "ranks",
    .fallback = "auto",
    .min = 1,
    .max = 4096,
    .phase = Phase::kSetup,
    .help = "Servers and clients together; auto has one client"};

/// Returns the parameter for one of ycsb::kProportions.
constexpr param::NumberOrWord weight_parameter(std::string_view name) {
  return {.name = name, .fallback = "auto", .max = 100, .help = "A weight in the workload's mix"};
}

/// Resolves every `auto` of a case of this store, and returns what the user should be told of that.
/// Throws InputError.
std::optional<std::string> reconcile(const StoreType& store, Params& params);
/// The parameters must have been reconciled.
Case case_of(const StoreType& store, const Params& params);
Demand demand(const StoreType& store, const Params& params);
/// Returns one rank's side of YCSB on this store, whether the rank is a server or a client.
std::unique_ptr<Fixture> set_up(const StoreType& store, Rank& rank, const Params& params);

/// Returns the phases of an operation: the store's, of which there is at least one, and then the
/// driver's.
std::vector<TimedPhase> phases_of(const StoreType& store);

/// Lists the properties of the workload's file that have no effect on a case.
std::string unused_properties(const ycsb::Workload& workload);

}  // namespace hetbench::kv

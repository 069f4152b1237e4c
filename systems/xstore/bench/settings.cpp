#include "systems/xstore/bench/settings.hpp"

#include <cmath>
#include <filesystem>
#include <map>
#include <mutex>

#include <hetbench/connect.hpp>

#include "core/names.hpp"
#include "hardware/topology/settings.hpp"
#include "hardware/topology/topology.hpp"
#include "sdk/pmem_setup.hpp"
#include "systems/xstore/client.hpp"
#include "workloads/keys/key_set.hpp"

namespace hetbench::xstore::bench {
namespace {

using Remarks = std::vector<std::string>;

bool is_set(const Params& params, const char* name) {
  const Value* value = params.find(name);
  return value != nullptr && !std::holds_alternative<std::string>(*value);
}

/// The properties of a workload's file that the parameters take the place of.
ycsb::PropertyNames overridden_by(const Params& params) {
  // A case runs for its duration, whatever the file says.
  ycsb::PropertyNames names = {"maxexecutiontime"};
  for (const auto& [name, member] : ycsb::kProportions) {
    if (is_set(params, name)) names.emplace(name);
  }
  if (is_set(params, "records")) names.emplace("recordcount");
  if (is_set(params, "threads")) names.emplace("threadcount");
  if (is_set(params, "rate")) names.emplace("target");
  if (is_set(params, "maxscanlength")) names.emplace("maxscanlength");
  if (is_set(params, "value_size")) {
    names.insert({"fieldcount", "fieldlength", "minfieldlength", "fieldlengthdistribution",
                  "field_len_dist"});
  }
  const std::string& distribution = params.text("distribution");
  if (distribution == "auto") return names;
  names.emplace("requestdistribution");
  if (distribution != "zipfian") names.emplace("zipfian_const");
  if (distribution != "hotspot") names.insert({"hotspotdatafraction", "hotspotopnfraction"});
  if (distribution != "exponential") names.insert({"exponential.percentile", "exponential.frac"});
  return names;
}

ycsb::Workload workload_of(const Params& params) {
  ycsb::Workload workload = ycsb::load_workload(params.text("workload"), overridden_by(params));
  for (const auto& [name, member] : ycsb::kProportions) {
    if (is_set(params, name)) workload.proportions.*member = params.number(name);
  }
  if (params.text("distribution") != "auto") {
    workload.distribution =
        enum_named<ycsb::Distribution>(ycsb::kDistributions, params.text("distribution"));
  }
  if (const auto longest = params.optional_count("maxscanlength"))
    workload.scan_length.max = *longest;
  ycsb::validate(workload);
  if (workload.proportions.scan > 0 && workload.scan_length.max > kLongestScan) {
    throw InputError("scans of {} records exceed the limit of {}; lower maxscanlength",
                     workload.scan_length.max, kLongestScan);
  }
  return workload;
}

/// More than any machine inserts in the case's time.
double most_inserts(const Settings& settings, const Params& params) {
  const ycsb::Proportions& mix = settings.workload.proportions;
  const double rate = params.number("rate");
  const double offered =
      rate > 0 ? 1.2 * rate : 25e6 * static_cast<double>(settings.client_threads());
  const double served = static_cast<double>(settings.servers * settings.server_threads) *
                        std::min(10e6, 20e9 / static_cast<double>(settings.value_size));
  return std::min(offered * mix.insert / mix.sum(), served) *
         (params.number("warmup") + params.number("duration"));
}

/// The room of a case's first attempt: half as much again as is loaded, or what a modest amount of
/// memory holds. That is enough for most short cases, and soon filled by a long one.
std::size_t first_room(const Settings& settings, const Params& params) {
  constexpr std::size_t kModestBytes = 64 * kMiB;
  constexpr std::size_t kTreeBytesPerInsert = 56;
  if (settings.workload.proportions.insert == 0) return 0;
  const std::size_t modest =
      std::max<std::size_t>(settings.records_per_server() / 2,
                            kModestBytes / (kTreeBytesPerInsert + settings.value_size));
  return static_cast<std::size_t>(
             std::min(most_inserts(settings, params), static_cast<double>(modest))) +
         4 * settings.depth * settings.client_threads() + 100;
}

/// Reads the whole file, so that a fault in it is an error before anything runs; but only once.
std::uint64_t distinct_keys_in(const std::string& path, Remarks& remarks) {
  static std::mutex mutex;
  static std::map<std::pair<std::string, std::filesystem::file_time_type>, std::uint64_t>
      duplicates;
  const std::uint64_t count = keys::sosd_count(path);
  const std::scoped_lock lock(mutex);
  const std::pair version{path, std::filesystem::last_write_time(path)};
  if (!duplicates.contains(version))
    duplicates.emplace(version, keys::read_sosd(path, 1).duplicates);
  if (duplicates[version] > 0)
    remarks.push_back(fmt::format("{} repeated keys of {} are dropped", duplicates[version], path));
  return count - duplicates[version];
}

void take_from_workload(Params& params, const ycsb::Workload& workload, Remarks& remarks) {
  const auto fill_in = [&](const char* name, std::uint64_t value, std::uint64_t most) {
    if (params.optional_count(name)) return;
    if (value > most) {
      throw InputError("{} gives {} as {}, and the limit is {}; override it with --set {}=N",
                       params.text("workload"), name, value, most, name);
    }
    params.set(name, static_cast<std::int64_t>(value));
  };
  const std::string key_set = params.text("keys");
  const bool synthetic = keys::is_synthetic(key_set);
  const std::uint64_t available =
      synthetic ? keys::kMostLoaded : distinct_keys_in(key_set, remarks);
  fill_in("records", workload.record_count.value_or(synthetic ? 1'000'000 : available),
          keys::kMostLoaded);
  if (params.count("records") > available) {
    throw InputError("{} has {} distinct keys, and {} records are asked for; lower records",
                     key_set, available, params.count("records"));
  }
  fill_in("value_size", workload.value_length.value_or(kMaxInline), kMaxValue);
  fill_in("threads", workload.thread_count.value_or(1), 1024);
  fill_in("rate",
          static_cast<std::uint64_t>(std::min(std::ceil(workload.target.value_or(0)), 1e18)),
          10'000'000'000);
  fill_in("ranks", params.count("servers") + 1, UINT64_MAX);

  if (const std::string unused = unused_properties(workload); !unused.empty())
    remarks.push_back(
        fmt::format("these keys of {} are not used: {}", params.text("workload"), unused));
}

void fit_to_machine(Params& params, Remarks& remarks) {
  static const std::size_t cores = discover_topology().allowed.size();
  static const std::uint64_t memory = memory_limits().total;
  const std::size_t servers = params.count("servers");
  const std::size_t clients = params.count("ranks") - servers;
  const bool shared = params.text("fit") == "host";
  const auto limit = [&](const char* name, std::uint64_t most) {
    params.set(name, static_cast<std::int64_t>(
                         std::min(params.count(name), std::max<std::uint64_t>(most, 1))));
  };
  limit("server_threads", shared ? cores / 2 / servers : cores);
  limit("threads",
        shared ? (cores - std::min(cores, servers * params.count("server_threads"))) / clients
               : cores);
  // A power of ten, so that machines that are much alike run the same cases.
  const double by_memory = static_cast<double>(memory) / 4 /
                           static_cast<double>(64 + Heap::block_size(params.count("value_size")));
  limit("records",
        static_cast<std::uint64_t>(std::pow(
            10, std::floor(std::log10(std::min(by_memory, 2.5e6 * static_cast<double>(cores)))))));
  remarks.push_back(
      fmt::format("fitted to {} with {} cores and {}: threads to the cores, and records to a power "
                  "of ten within a quarter of the memory and 2.5M for each core",
                  shared ? "this host, for all ranks," : "one host for each rank, like this one",
                  cores, format_measured(static_cast<double>(memory), Unit::kBytes)));
}

}  // namespace

std::string unused_properties(const ycsb::Workload& workload) {
  // A file may be anything up to a mebibyte, and each record repeats the list.
  constexpr std::size_t kMostNamed = 100;
  constexpr std::size_t kLongestName = 80;
  std::vector<std::string> unused = workload.unused_keys;
  // A case runs for its duration.
  if (workload.operation_count) unused.emplace_back("operationcount");
  if (workload.max_execution_time) unused.emplace_back("maxexecutiontime");
  std::ranges::sort(unused);
  const std::size_t count = unused.size();
  std::erase_if(unused, [](const std::string& key) { return key.size() > kLongestName; });
  unused.resize(std::min(unused.size(), kMostNamed));
  if (unused.size() < count) unused.push_back(fmt::format("{} more", count - unused.size()));
  return join(unused, ", ");
}

Settings::Settings(const Params& params)
    : workload(workload_of(params)),
      records(params.count("records")),
      value_size(params.count("value_size")),
      servers(params.count("servers")),
      clients(params.count("ranks") - servers),
      server_threads(params.count("server_threads")),
      threads(params.count("threads")),
      depth(params.count("depth")),
      fill(params.count("fill")),
      uses_model(params.text("index") == "paper"),
      keys_per_model(params.count("keys_per_model")),
      logging(params.flag("logging")),
      room(params.optional_count("room").value_or(first_room(*this, params))) {}

ServerOptions Settings::server_options(std::uint64_t loaded_heap) const {
  // An update has its new block before it frees the old, in each size class that is in use.
  const std::size_t spare =
      room +
      depth * client_threads() *
          (workload.field_length.distribution == ycsb::LengthDistribution::kConstant ? 1 : 32);
  return {.fill = fill,
          .room = room,
          .max_value = std::max(value_size, kMaxInline),
          .heap_bytes = loaded_heap + spare * Heap::block_size(value_size),
          .overwrite = true};
}

std::size_t Settings::log_size() const {
  // Twice the least, which makes sweeps rare, and allows for logs that get more than their share.
  const std::uint64_t pairs = (records_per_server() + room) / server_threads + 100;
  return StoreLog::size_for(2 * pairs * (kPairOverhead + value_size),
                            std::max(value_size, kMaxInline));
}

std::uint64_t Settings::leaves() const {
  return (records + room) / std::min<std::size_t>(fill, kSlots / 2);
}

std::uint64_t Settings::cache_bytes() const {
  return 32 * leaves() + (uses_model ? 128 * (records + room) / keys_per_model : 0);
}

std::uint64_t Settings::store_bytes() const {
  const std::uint64_t keys = records_per_server();
  const ServerOptions options = server_options(keys * Heap::block_size(value_size));
  return Server::bytes_for(options, keys, *options.heap_bytes) +
         (logging ? server_threads * log_size() : 0) + (uses_model ? cache_bytes() : 0);
}

std::optional<std::string> reconcile(Params& params) {
  validate_fabric_parameters(params);
  Remarks remarks;
  const ycsb::Workload workload = workload_of(params);
  take_from_workload(params, workload, remarks);
  if (params.count("ranks") <= params.count("servers"))
    throw InputError("ranks counts servers and clients, so it must exceed servers");
  if (params.text("fit") != "no") fit_to_machine(params, remarks);
  if (params.count("records") < params.count("servers"))
    throw InputError("each server needs a record; raise records");
  const std::uint64_t client_threads =
      (params.count("ranks") - params.count("servers")) * params.count("threads");
  if (workload.proportions.erase > 0 && params.count("records") < client_threads)
    throw InputError("with deletes, each client thread needs a record; raise records");
  // Stored runs of format 1 may lack the parameter, and their cases must still match these.
  if (workload.proportions.erase == 0 && !is_set(params, "deleteproportion"))
    params.erase("deleteproportion");
  if (params.flag("logging")) validate_pmem_parameters(params);
  // So that a sweep of one index's setting does not repeat the cases of the others.
  if (params.text("index") != "tree_cache") params.set("levels", std::string("all"));
  if (params.text("index") != "paper") {
    params.set("max_window", static_cast<std::int64_t>(kDefaultWindow));
    params.set("keys_per_model", static_cast<std::int64_t>(kDefaultKeysPerModel));
  }
  return remarks.empty() ? std::nullopt : std::optional(join(remarks, "; "));
}

Demand demand(const Params& params) {
  const Settings settings(params);
  const std::uint64_t keys = settings.records_per_server();
  const ServerOptions options = settings.server_options(0);
  const std::uint64_t store = settings.store_bytes();
  const std::uint64_t key_file =
      keys::is_synthetic(params.text("keys")) ? 0 : 2 * settings.records * sizeof(Key);
  const bool on_ofi = params.text("fabric") == "ofi" || params.text("provider") != "auto";
  const std::uint64_t connection =
      3 * (settings.depth + 1) * message_size({.max_value = options.max_value}) +
      (on_ofi ? 80 * kMiB : 0);
  // Each thread has two bits for each record. With scans it also keeps the keys that it deletes.
  const ycsb::Proportions& mix = settings.workload.proportions;
  const std::uint64_t deletions =
      mix.erase > 0 ? settings.records / 4 +
                          (mix.scan > 0 ? 48 * settings.records / settings.client_threads() : 0)
                    : 0;
  const std::uint64_t scans =
      mix.scan > 0 ? 2 * settings.workload.scan_length.max * (settings.value_size + 32) : 0;
  const std::uint64_t operations =
      (settings.depth + 1) * (Remote::buffer_size(options.max_value) + scans);

  Demand demand{.extra_seconds = static_cast<double>(settings.records) * 1e-7 +
                                 static_cast<double>(store) / 1e9 +
                                 (static_cast<double>(settings.leaves()) / 500 + 200) *
                                     modelled_seconds(params, 4 * kKiB)};
  demand.ranks.assign(
      settings.servers,
      {"server", settings.server_threads + (settings.retrains() ? 1 : 0), true,
       store + keys * sizeof(Key) + key_file + settings.client_threads() * connection});
  demand.ranks.insert(
      demand.ranks.end(), settings.clients,
      {"client", settings.threads, true,
       settings.cache_bytes() + key_file +
           settings.threads * (settings.servers * connection + operations + deletions)});
  return demand;
}

}  // namespace hetbench::xstore::bench

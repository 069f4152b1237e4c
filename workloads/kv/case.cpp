#include "workloads/kv/case.hpp"

#include <cmath>
#include <filesystem>
#include <map>
#include <mutex>

#include "core/names.hpp"
#include "hardware/topology/settings.hpp"
#include "sdk/fit.hpp"
#include "workloads/keys/sosd.hpp"
#include "workloads/kv/driver.hpp"

namespace hetbench::kv {
namespace {

using Remarks = std::vector<std::string>;

/// The result is empty if the weight is at auto, or if reconcile() has dropped it.
std::optional<double> weight_of(const Params& params, std::string_view name) {
  return params.find(name) != nullptr ? params[weight_parameter(name)] : std::nullopt;
}

Servers servers_of(const StoreType& store, const Params& params) {
  return store.servers ? store.servers(params) : Servers{};
}

/// Returns the properties of a workload's file that the parameters take the place of.
ycsb::PropertyNames overridden_by(const Params& params) {
  // A case runs for its duration, whatever the file says.
  ycsb::PropertyNames names = {"maxexecutiontime"};
  for (const auto& [name, member] : ycsb::kProportions) {
    if (weight_of(params, name)) names.emplace(name);
  }
  if (params[kRecords]) names.emplace("recordcount");
  if (params[kClientThreads]) names.emplace("threadcount");
  if (params[kRate]) names.emplace("target");
  if (params[kMaxScanLength]) names.emplace("maxscanlength");
  if (params[kValueSize]) {
    names.insert({"fieldcount", "fieldlength", "minfieldlength", "fieldlengthdistribution",
                  "field_len_dist"});
  }
  const std::string distribution = params[kDistribution];
  if (distribution == "auto") return names;
  names.emplace("requestdistribution");
  if (distribution != "zipfian") names.emplace("zipfian_const");
  if (distribution != "hotspot") names.insert({"hotspotdatafraction", "hotspotopnfraction"});
  if (distribution != "exponential") names.insert({"exponential.percentile", "exponential.frac"});
  return names;
}

ycsb::Workload workload_of(const Params& params) {
  ycsb::Workload workload = ycsb::load_workload(params[kWorkload], overridden_by(params));
  for (const auto& [name, member] : ycsb::kProportions) {
    if (const auto weight = weight_of(params, name)) workload.proportions.*member = *weight;
  }
  if (params[kDistribution] != "auto") {
    workload.distribution =
        enum_named<ycsb::Distribution>(ycsb::kDistributions, params[kDistribution]);
  }
  if (const auto longest = params[kMaxScanLength]) workload.scan_length.max = *longest;
  ycsb::validate(workload);
  if (workload.proportions.scan > 0 && workload.scan_length.max > kLongestScan) {
    throw InputError("scans of {} records exceed the limit of {}; lower maxscanlength",
                     workload.scan_length.max, kLongestScan);
  }
  return workload;
}

/// Reads the whole file once, so that a fault in it is an error before anything runs.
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
  constexpr std::uint64_t kDefaultValueSize = 8;
  const auto fill_in = [&](const auto& parameter, std::uint64_t value) {
    if (params[parameter]) return;
    if (static_cast<double>(value) > parameter.max) {
      throw InputError(
          "{0} gives {1} as {2}, and the limit is {3:.0f}; override it with --set {1}=N",
          params[kWorkload], parameter.name, value, parameter.max);
    }
    params.set(parameter.name, static_cast<std::int64_t>(value));
  };
  const std::string key_set = params[kKeys];
  const bool synthetic = keys::is_synthetic(key_set);
  const std::uint64_t available =
      synthetic ? keys::kMostLoaded : distinct_keys_in(key_set, remarks);
  fill_in(kRecords, workload.record_count.value_or(synthetic ? 1'000'000 : available));
  if (params[kRecords] > available) {
    throw InputError("{} has {} distinct keys, and {} records are asked for; lower records",
                     key_set, available, params[kRecords].value());
  }
  fill_in(kValueSize, workload.value_length.value_or(kDefaultValueSize));
  fill_in(kClientThreads, workload.thread_count.value_or(1));
  fill_in(kRate,
          static_cast<std::uint64_t>(std::min(std::ceil(workload.target.value_or(0)), 1e18)));

  if (const std::string unused = unused_properties(workload); !unused.empty())
    remarks.push_back(fmt::format("these keys of {} are not used: {}", params[kWorkload], unused));
}

void fit_to_machine(const StoreType& store, Params& params, Remarks& remarks) {
  constexpr std::size_t kBytesPerRecord = 64;  // This includes a value of up to 8 bytes.
  static const std::uint64_t memory = memory_limits().total;
  const std::size_t cores = fit::cores();
  const std::size_t servers = servers_of(store, params).ranks;
  const std::size_t clients = params[kRanks].value() - servers;
  const bool shared = params[fit::kFit] == fit::To::kHost;
  if (store.fit && servers > 0)
    store.fit(params, std::max<std::size_t>(shared ? cores / 2 / servers : cores, 1));
  // A server outside hetbench needs a core too.
  const std::size_t serving = servers * std::max<std::size_t>(servers_of(store, params).threads, 1);
  fit::lower(params, kClientThreads.name,
             shared ? (cores - std::min(cores, serving)) / clients : cores);
  // The limit is a power of ten, so that machines that are much alike run the same cases.
  const std::size_t value_size = params[kValueSize].value();
  const double by_memory = static_cast<double>(memory) / 4 /
                           static_cast<double>(kBytesPerRecord + (value_size > 8 ? value_size : 0));
  const double most = std::min(by_memory, 2.5e6 * static_cast<double>(cores));
  fit::lower(params, kRecords.name,
             static_cast<std::size_t>(std::pow(10, std::floor(std::log10(most)))));
  remarks.push_back(fmt::format(
      "fitted to {} and {}: threads to the cores, and records to a power of ten within "
      "a quarter of the memory and 2.5M for each core",
      fit::described(params), format_measured(static_cast<double>(memory), Unit::kBytes)));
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

std::optional<std::string> reconcile(const StoreType& store, Params& params) {
  if (store.reconcile) store.reconcile(params);
  Remarks remarks;
  const ycsb::Workload workload = workload_of(params);
  if (workload.proportions.scan > 0 && store.scans == Scans::kUnsupported)
    throw InputError("store={} cannot scan; choose a workload without scans", store.name);
  take_from_workload(params, workload, remarks);
  const std::size_t servers = servers_of(store, params).ranks;
  const std::size_t ranks = params[kRanks].value_or(servers + 1);
  if (ranks <= servers)
    throw InputError("ranks counts servers and clients, so it must exceed servers");
  params.set(kRanks.name, static_cast<std::int64_t>(ranks));
  if (params[fit::kFit] != fit::To::kNothing) fit_to_machine(store, params, remarks);
  if (params[kRecords] < servers) throw InputError("each server needs a record; raise records");
  if (workload.proportions.erase > 0 &&
      params[kRecords] < (ranks - servers) * params[kClientThreads].value())
    throw InputError("with deletes, each client thread needs a record; raise records");
  // Stored runs of format 1 may lack the parameter, and their cases must still match these.
  const std::string_view deletes = ycsb::kProportions.back().first;
  if (workload.proportions.erase == 0 && !weight_of(params, deletes)) params.erase(deletes);
  return remarks.empty() ? std::nullopt : std::optional(join(remarks, "; "));
}

Case case_of(const StoreType& store, const Params& params) {
  const std::size_t servers = servers_of(store, params).ranks;
  return {.params = params,
          .workload = workload_of(params),
          .records = params[kRecords].value(),
          .value_size = params[kValueSize].value(),
          .servers = servers,
          .clients = params[kRanks].value() - servers,
          .threads = params[kClientThreads].value(),
          .depth = params[kDepth],
          .rate = static_cast<double>(params[kRate].value())};
}

Demand demand(const StoreType& store, const Params& params) {
  // Loading, checking and erasing a record through a session are three trips over a slow network.
  constexpr double kSecondsToLoadRecord = 100e-6;
  const Case what = case_of(store, params);
  const ycsb::Proportions& weights = what.workload.proportions;
  const std::uint64_t key_file =
      keys::is_synthetic(params[kKeys]) ? 0 : 2 * what.records * sizeof(Key);
  const std::uint64_t own_records = what.records / what.client_threads();
  std::uint64_t of_thread =
      (what.depth + 1) * what.value_size + updates_kept(weights) * sizeof(UpdateLog::Entry);
  // Each thread has two bits for each record. With scans it also keeps the keys that it deletes.
  if (weights.erase > 0) of_thread += what.records / 4 + (weights.scan > 0 ? 48 * own_records : 0);

  Demand needed;
  if (store.loading == Loading::kByDriver) {
    of_thread += own_records * sizeof(std::uint64_t);
    needed.extra_seconds = static_cast<double>(own_records) * kSecondsToLoadRecord /
                           static_cast<double>(std::min<std::size_t>(what.depth, 8));
  }
  const std::size_t serving = servers_of(store, params).threads;
  needed.ranks.assign(what.servers,
                      {"server", std::max<std::size_t>(serving, 1), serving > 0, key_file});
  needed.ranks.insert(needed.ranks.end(), what.clients,
                      {"client", what.threads, true, key_file + what.threads * of_thread});
  if (store.demand) store.demand(what, needed);
  return needed;
}

}  // namespace hetbench::kv

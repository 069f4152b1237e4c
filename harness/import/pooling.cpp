#include "harness/import/pooling.hpp"

namespace hetbench::harness::import {
namespace {

/// Each end of perftest prints only its own memory, and a launcher names only the end that it ran.
void learn_from_server(const Imported& server, Imported& client) {
  if (const Value* host = server.params.find("host");
      host != nullptr && client.params.find("peer") == nullptr) {
    client.context.set("peer", *host);
  }
  const bool on_gpu = server.params.find("gpu_memory") != nullptr;
  if (on_gpu && client.params.find("gpu_memory") == nullptr) {
    client.params.set("peer_gpu_memory", true);
  } else if (client.params.find("peer_gpu_memory") == nullptr) {
    client.context.set("peer_gpu_memory", on_gpu);
  }
}

/// Returns the benchmarks in which some adapter has run one case with two peers.
std::set<std::string> with_several_peers(const Imports& records) {
  std::set<std::string> benchmarks;
  std::map<plan::CaseKey, Value> peers;
  for (const Imported& record : records) {
    const Value* peer = record.context.find("peer");
    if (peer == nullptr) continue;
    plan::CaseKey end{record.benchmark, record.params};
    for (const char* key : {"host", "adapter"}) {
      if (const Value* value = record.context.find(key)) end.params.set(key, *value);
    }
    if (peers.try_emplace(std::move(end), *peer).first->second != *peer)
      benchmarks.insert(record.benchmark);
  }
  return benchmarks;
}

using KeysByBenchmark = std::map<std::string, std::set<std::string>>;

enum class ContextKeys { kCommand, kAllButCommand };

KeysByBenchmark differing_context(const Imports& records, ContextKeys keys) {
  KeysByBenchmark parting;
  std::map<plan::CaseKey, Params> seen;
  for (const Imported& record : records) {
    if (record.context == Params{}) continue;
    Params& known = seen[record];
    for (const auto& [key, value] : record.context) {
      if ((key == "command") != (keys == ContextKeys::kCommand)) continue;
      // What a file does not say is no difference.
      const Value* other = known.find(key);
      if (other == nullptr) {
        known.set(key, value);
      } else if (*other != value) {
        parting[record.benchmark].insert(key);
      }
    }
  }
  return parting;
}

void make_parameters(const KeysByBenchmark& parting, Imports& records, KeysByBenchmark& added) {
  for (Imported& record : records) {
    const auto keys = parting.find(record.benchmark);
    if (keys == parting.end()) continue;
    for (const auto& [key, value] : record.context) {
      if (!keys->second.contains(key)) continue;
      record.params.set(key, value);
      added[record.benchmark].insert(key);
    }
  }
}

}  // namespace

std::size_t drop_echoes(Imports& records) {
  std::map<std::string, Imported*> marked;
  for (Imported& record : records) {
    for (const std::string& mark : record.marks) marked.emplace(mark, &record);
  }
  for (const Imported& record : records) {
    const auto original = marked.find(record.echo_of);
    const bool from_server = !record.ranks.empty() && record.ranks.front().role == "target";
    if (original != marked.end() && from_server) learn_from_server(record, *original->second);
  }
  return std::erase_if(records,
                       [&](const Imported& record) { return marked.contains(record.echo_of); });
}

std::map<std::string, std::set<std::string>> split_by_context(Imports& records) {
  KeysByBenchmark parting = differing_context(records, ContextKeys::kAllButCommand);
  const std::set<std::string> of_links = with_several_peers(records);
  for (auto& [benchmark, keys] : parting) {
    // Where each adapter has its one peer, it is the adapters that are held against each other.
    if (keys.contains("adapter") && !of_links.contains(benchmark)) keys.erase("peer");
    // A device or a peer is a place only with its host.
    if (keys.contains("peer") || keys.contains("adapter") || keys.contains("gpu"))
      keys.insert("host");
  }
  KeysByBenchmark added;
  make_parameters(parting, records, added);
  // A command makes a long name, so it parts only the runs that nothing else does.
  make_parameters(differing_context(records, ContextKeys::kCommand), records, added);
  return added;
}

}  // namespace hetbench::harness::import

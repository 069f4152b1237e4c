#include "harness/import/failures.hpp"

#include "core/host_list.hpp"
#include "harness/import/prefixes.hpp"

namespace hetbench::harness::import {
namespace {

/// Says what a log holds of one host.
struct HostAccount {
  bool is_host = false;  ///< If this is false, only its label looks like a host's.
  bool is_excused = false;
  std::string exit_message;  ///< If the command failed, this is what the launcher said.
  std::string loss;          ///< This says why a reader left something out.
  std::vector<std::string> last_words;
  std::map<std::string, std::size_t> records;  ///< The key is a benchmark's name.
  std::set<std::string> unfinished;  ///< A reader has recorded the failure of these benchmarks.

  void hear(std::string_view line) {
    constexpr std::size_t kMostLines = 3;
    if (line.find_first_not_of("-*#= ") == line.npos) return;
    if (last_words.size() == kMostLines) last_words.erase(last_words.begin());
    last_words.push_back(fmt::format("{:.160}", line));
  }

  [[nodiscard]] std::string reason() const {
    std::vector<std::string> parts = loss.empty() ? last_words : std::vector{loss};
    if (!exit_message.empty()) parts.push_back(exit_message);
    return parts.empty() ? "it printed nothing" : join(parts, "; ");
  }
};

/// clush and dshbak gather the hosts that printed the same, as in "gpu[3,5]".
std::vector<std::string> hosts_named_by(std::string_view list) {
  try {
    return expand_hosts(list);
  } catch (const InputError&) {
    return {std::string(list)};
  }
}

std::string without_digits(std::string name) {
  std::erase_if(name, [](char c) { return c >= '0' && c <= '9'; });
  return name;
}

class HostRoster {
 public:
  void add_stream(const Stream& stream, const Reading& reading) {
    const std::string& name = stream.host.empty() ? stream.heading : stream.host;
    HostAccount own{.is_host = true};
    for_each_line(stream.text, [&](std::string_view line) {
      if (read_exit_message(line)) return;
      if (name.empty()) return read_stray_label(line);
      if (!line.starts_with(name + " (") && line != name && !mentions(line, " [SUCCESS] "))
        own.hear(line);
    });
    if (name.empty()) return;
    shapes_.insert(without_digits(name));
    for (const Imported& record : reading.records) {
      if (record.unfinished) {
        own.unfinished.insert(record.benchmark);
        continue;
      }
      ++own.records[record.benchmark];
      examples_.try_emplace(record.benchmark, &record);
      spans_hosts_ |=
          record.params.find("peer") != nullptr || record.context.find("hosts") != nullptr;
    }
    const auto loss = std::ranges::find(reading.remarks, true, &Remark::is_loss);
    if (loss != reading.remarks.end()) own.loss = loss->text;
    // A reader has said why there is no result, as for the server of perftest's reads.
    own.is_excused = !reading.remarks.empty() && own.loss.empty();
    for (const std::string& host : hosts_named_by(name)) merge(own, hosts_[host]);
  }

  void report(Reading& all) const {
    std::map<std::string, std::size_t> most;
    for (const auto& entry : hosts_) {
      for (const auto& [benchmark, count] : entry.second.records)
        most[benchmark] = std::max(most[benchmark], count);
    }
    if (most.empty()) return;
    for (const auto& [host, account] : hosts_) {
      const bool has_failed = !account.exit_message.empty() || !account.loss.empty();
      if (!has_failed && (!account.records.empty() || account.is_excused)) continue;
      // In a job of several hosts, only the first rank prints the table.
      const bool is_host = account.is_host || shapes_.contains(without_digits(host));
      if (!has_failed && (!is_host || spans_hosts_)) {
        all.warn(0, fmt::format("'{}' printed no result, unlike the other hosts. If it is a host "
                                "that ran a test of its own, that failed: {}",
                                host, account.reason()));
        continue;
      }
      const std::size_t before = all.records.size();
      for (const auto& [benchmark, count] : most) {
        const auto own = account.records.find(benchmark);
        if (account.unfinished.contains(benchmark)) continue;
        if (own == account.records.end() || own->second < count)
          add_failure(host, account, *examples_.at(benchmark), all);
      }
      if (all.records.size() == before && account.unfinished.empty() &&
          !account.exit_message.empty())
        all.warn(0, fmt::format("{} printed results, but: {}", host, account.exit_message));
    }
  }

 private:
  static void merge(const HostAccount& part, HostAccount& whole) {
    whole.is_host = true;
    whole.unfinished.insert(part.unfinished.begin(), part.unfinished.end());
    whole.is_excused |= part.is_excused;
    if (whole.loss.empty()) whole.loss = part.loss;
    for (const std::string& line : part.last_words) whole.hear(line);
    for (const auto& [benchmark, count] : part.records) whole.records[benchmark] += count;
  }

  static void add_failure(const std::string& host, const HostAccount& account,
                          const Imported& sibling, Reading& all) {
    Imported failure;
    failure.benchmark = sibling.benchmark;
    failure.source = sibling.source;
    failure.shown_fidelity = sibling.shown_fidelity;
    failure.params.set("host", host);
    all.add_unfinished(std::move(failure), 0, account.reason());
  }

  /// Reads "pdsh@login: gpu3: ssh exited with exit code 1", "clush: gpu[3,5] (2): exited with exit
  /// code 1", or pssh's "[4] 10:00:00 [FAILURE] gpu3 Exited with error code 1".
  bool read_exit_message(std::string_view line) {
    std::string_view rest;
    if (line.starts_with("pdsh@") || line.starts_with("clush: ")) rest = text_after(line, ": ");
    if (line.starts_with('[') && mentions(line, " [FAILURE] "))
      rest = text_after(line, " [FAILURE] ");
    const std::string_view names = rest.substr(0, rest.find_first_of(": "));
    const std::string_view words = text_after(rest, line.starts_with('[') ? " " : ": ");
    if (names.empty() || (words.empty() && !line.starts_with('['))) return false;
    for (const std::string& host : hosts_named_by(names)) {
      hosts_[host].exit_message = words.empty() ? "FAILURE" : fmt::format("{:.160}", words);
    }
    return true;
  }

  /// A host that printed none of a tool's lines has no stream of its own.
  void read_stray_label(std::string_view line) {
    const std::string_view label = line.substr(0, line.find(' '));
    const std::string host = host_in_label(label);
    if (!host.empty() && hosts_.size() < kMaxHosts)
      hosts_[host].hear(trim(line.substr(label.size())));
  }

  std::map<std::string, HostAccount> hosts_;
  /// These are the names of the known hosts, without their numbers.
  std::set<std::string> shapes_;
  std::map<std::string, const Imported*> examples_;
  bool spans_hosts_ = false;
};

Params without_hosts(Params params) {
  for (const char* key : {"host", "peer", "hosts", "task"}) params.erase(key);
  return params;
}

/// Maps the cases that one benchmark measured to their hosts.
using HostsByCase = std::map<Params, std::set<Params>>;

Params hosts_of(const Params& params) {
  Params hosts;
  for (const char* key : {"host", "peer", "hosts"}) {
    if (const Value* value = params.find(key)) hosts.set(key, *value);
  }
  return hosts;
}

std::set<Params> cases_missed_by(const Imported& failure, const HostsByCase& measured) {
  const Params hosts = hosts_of(failure.params), known = without_hosts(failure.params);
  std::set<Params> missed;
  for (const auto& [params, measured_on] : measured) {
    const bool differs = std::ranges::any_of(known, [&, &of_case = params](const auto& entry) {
      const Value* value = of_case.find(entry.first);
      return value != nullptr && *value != entry.second;
    });
    if (differs || measured_on.contains(hosts)) continue;
    Params own = params;
    for (const auto& [key, value] : failure.params) own.set(key, value);
    missed.insert(std::move(own));
  }
  if (missed.empty()) missed.insert(failure.params);
  return missed;
}

}  // namespace

std::string_view crash_message(std::string_view text) {
  std::size_t first = text.npos;
  for (const char* sign : {"NCCL WARN", "CUDA_ERROR_", "MPI_ABORT", "exited on signal",
                           "BAD TERMINATION", "CANCELLED AT", "Segmentation fault", "core dumped",
                           "srun: error", "xited with exit code"}) {
    first = std::min(first, text.find(sign));
  }
  if (first == text.npos) return "";
  text.remove_prefix(text.rfind('\n', first) + 1);
  return trim(text.substr(0, text.find('\n')));
}

void add_silent_hosts(std::span<const Stream> streams, std::span<const Reading> readings,
                      Reading& all) {
  if (std::ranges::all_of(streams, [](const Stream& s) { return (s.host + s.heading).empty(); }))
    return;
  HostRoster roll;
  for (std::size_t i = 0; i < streams.size(); ++i) roll.add_stream(streams[i], readings[i]);
  roll.report(all);
}

void fail_missing_cases(Imports& records) {
  std::map<std::string, HostsByCase> measured;
  for (const Imported& record : records) {
    if (record.unfinished) measured[record.benchmark];
  }
  if (measured.empty()) return;
  Imports failures, others;
  for (Imported& record : records) {
    const auto cases = measured.find(record.benchmark);
    if (cases != measured.end()) {
      // A failure has to say where it was, even if no two results differ in their host.
      for (const char* key : {"host", "hosts"}) {
        if (const Value* value = record.context.find(key)) record.params.set(key, *value);
      }
      if (!record.unfinished)
        cases->second[without_hosts(record.params)].insert(hosts_of(record.params));
    }
    (record.unfinished ? failures : others).push_back(std::move(record));
  }
  records = std::move(others);
  for (std::size_t number = 0; number < failures.size(); ++number) {
    Imported& failure = failures[number];
    failure.unfinished->number = number;
    for (const Params& params : cases_missed_by(failure, measured.at(failure.benchmark)))
      add_import(records, failure).params = params;
  }
}

}  // namespace hetbench::harness::import

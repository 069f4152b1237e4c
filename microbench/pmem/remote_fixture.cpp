#include "microbench/pmem/remote_fixture.hpp"

#include <algorithm>
#include <numeric>

#include <hetbench/connect.hpp>

#include "core/pattern.hpp"
#include "hardware/pmem/survey.hpp"
#include "hardware/topology/affinity.hpp"
#include "microbench/pmem/media.hpp"
#include "microbench/pmem/remote_client.hpp"
#include "microbench/pmem/remote_server.hpp"
#include "sdk/ddio_setup.hpp"

namespace hetbench::microbench::nvm {
namespace {

/// What the server tells the clients before a run.
struct Briefing {
  std::uint64_t source_seed = 0;
  std::uint64_t modules = 1;
  bool active = false;
};

std::string far_directory(int writer_node) {
  for (const pmem::Place& place : pmem::find_places()) {
    const pmem::Medium& medium = place.medium;
    if (medium.kind == pmem::Kind::kFileDax && place.writable && medium.numa &&
        *medium.numa != writer_node) {
      return place.path;
    }
  }
  throw Unavailable(
      "no second socket has a DAX file system that may be written; set far_path to persistent "
      "memory there");
}

std::vector<Walk> walks_of(const RemoteSettings& settings, std::size_t first, std::size_t count) {
  std::vector<Walk> walks;
  walks.reserve(count);
  for (std::size_t i = 0; i < count; ++i)
    walks.emplace_back(settings.layout, first + i, settings.seed);
  return walks;
}

/// Collective: the number of writes in each lane. The server gives none.
std::vector<std::uint64_t> gather_writes(Group& group, const std::vector<LaneResult>& results) {
  std::vector<std::string> own;
  own.reserve(results.size());
  for (const LaneResult& result : results) own.push_back(std::to_string(result.writes));
  std::vector<std::uint64_t> all;
  for (const std::vector<std::string>& theirs : group.all_gather_lists(own)) {
    for (const std::string& writes : theirs) all.push_back(std::stoull(writes));
  }
  return all;
}

class ServerFixture final : public Fixture {
 public:
  ServerFixture(Rank& rank, const Params& params)
      : rank_(rank),
        fabric_(open_fabric(rank, params)),
        without_pool_(rank.conditions),
        pool_(open_media(rank, params)),
        with_pool_(rank.conditions) {}

  Outcome measure(const Params& params) override {
    RemoteSettings settings(params);
    rank_.conditions = with_pool_;
    const std::unique_ptr<pmem::Pool> far = open_far_pool(settings);
    pmem::Pool& pool = far ? *far : *pool_;
    require_socket(settings.knobs.text("socket"), pool.medium().numa, writer_node(settings));
    if (settings.one_module)
      settings.layout = confined_to_one_module(settings.layout, pool.medium());
    const DdioSetting ddio(rank_, settings.knobs, *fabric_);
    RemoteServer server(*fabric_, pool, settings);
    accept_clients(server);

    Outcome outcome;
    std::vector<Walk> walks = walks_of(settings, 0, settings.layout.lanes);
    std::vector<std::byte> source(settings.layout.length + kSourceSlack);
    for (const bool timed : {false, true}) {
      const Briefing briefing{fresh_source_seed(settings.seed), settings.layout.modules,
                              server.is_active()};
      fill_pattern(source, briefing.source_seed);
      const std::vector<std::uint64_t> writes = serve(server, briefing, timed);
      if (timed) outcome = judge(pool, settings, walks, writes, source, server);
      for (std::size_t lane = 0; lane < walks.size(); ++lane) walks[lane].skip(writes.at(lane));
    }
    ddio.add_details(outcome);
    return outcome;
  }

 private:
  /// Of the adapter for one-sided writes, and of the handlers otherwise.
  [[nodiscard]] int writer_node(const RemoteSettings& settings) const {
    return settings.two_sided ? current_node() : fabric_->identity().numa.value_or(current_node());
  }

  std::unique_ptr<pmem::Pool> open_far_pool(const RemoteSettings& settings) {
    if (settings.knobs.text("socket") != "far") return nullptr;
    Params far = settings.knobs;
    const std::string& path = settings.knobs.text("far_path");
    far.set("path", path == "auto" ? far_directory(writer_node(settings)) : path);
    rank_.conditions = without_pool_;
    return open_media(rank_, far);
  }

  void accept_clients(RemoteServer& server) const {
    const auto clients = rank_.group.all_gather_lists({});
    std::vector<std::string> answers;
    for (std::size_t client = 1; client < clients.size(); ++client) {
      for (const std::string& address : clients[client]) {
        answers.push_back(server.accept(address, rank_.name_of(client)));
      }
    }
    rank_.group.all_gather_lists(answers);
  }

  std::vector<std::uint64_t> serve(RemoteServer& server, const Briefing& briefing,
                                   bool timed) const {
    server.clear_words();
    rank_.group.all_gather_values(briefing);
    std::optional<TimedPart> part;
    ThreadBarrier barrier(rank_.cpus.size());
    rank_.on_each_thread([&](std::size_t thread) {
      barrier.wait(rank_.deadline);
      if (thread == 0) {
        rank_.group.barrier();
        if (timed) part.emplace(rank_);
      }
      if (server.is_active()) server.serve(thread, rank_.deadline);
    });
    return gather_writes(rank_.group, {});
  }

  static Outcome judge(const pmem::Pool& pool, const RemoteSettings& settings,
                       const std::vector<Walk>& walks, const std::vector<std::uint64_t>& writes,
                       std::span<const std::byte> source, const RemoteServer& server) {
    Outcome outcome{.checks = {{"data_intact", true}}};
    Touches touches;
    for (std::size_t lane = 0; lane < walks.size(); ++lane) {
      outcome.checks["data_intact"] &=
          holds_writes(pool.bytes(), walks[lane], writes.at(lane), source);
      touches.add(count_touches(walks[lane], writes[lane], settings.layout.length));
    }
    const std::uint64_t total = std::reduce(writes.begin(), writes.end());
    if (settings.atomics != Atomics::kNone) {
      outcome.checks["atomics_counted"] = server.sum_of_words() == total;
    }
    const auto per_write = [&](std::uint64_t count) {
      return static_cast<double>(count) / static_cast<double>(total);
    };
    outcome.metrics = {{"partial_lines_per_op", per_write(touches.partial_lines)},
                       {"xplines_per_op", per_write(touches.xplines)},
                       {"partial_xplines_per_op", per_write(touches.partial_xplines)}};
    mark_durability(outcome, server.survives());
    for (const char* knob : {"side", "align", "pad", "offset", "store", "flush", "depth",
                             "server_threads", "module", "socket", "atomics"}) {
      outcome.details[knob] = Parameter{}.format(*settings.knobs.find(knob));
    }
    if (!settings.two_sided) outcome.details["flush"] = to_string(server.flush());
    return outcome;
  }

  Rank& rank_;
  std::unique_ptr<fabric::Fabric> fabric_;
  Conditions without_pool_;
  std::unique_ptr<pmem::Pool> pool_;
  Conditions with_pool_;
};

class ClientFixture final : public Fixture {
 public:
  ClientFixture(Rank& rank, const Params& params)
      : rank_(rank), fabric_(open_fabric(rank, params)) {}

  Outcome measure(const Params& params) override {
    RemoteSettings settings(params);
    const std::size_t threads = rank_.cpus.size();
    const std::size_t first_lane = (rank_.index() - 1) * threads;
    const Clients clients = connect(settings, first_lane);
    std::vector<Walk> walks;
    Outcome outcome;
    for (const bool timed : {false, true}) {
      const Briefing briefing = rank_.group.all_gather_values(Briefing{}).front();
      settings.layout.modules = briefing.modules;
      if (!timed) walks = walks_of(settings, first_lane, threads);
      std::vector<LaneResult> results(threads);
      const Ticks start = run(clients, briefing, walks, results, params, timed);
      gather_writes(rank_.group, results);
      if (timed) outcome = summarize(results, start, settings.size);
    }
    return outcome;
  }

 private:
  using Clients = std::vector<std::unique_ptr<RemoteClient>>;

  [[nodiscard]] Clients connect(const RemoteSettings& settings, std::size_t first_lane) const {
    Clients clients;
    std::vector<std::string> addresses;
    for (std::size_t thread = 0; thread < rank_.cpus.size(); ++thread) {
      clients.push_back(std::make_unique<RemoteClient>(*fabric_, settings, first_lane + thread));
      addresses.push_back(clients.back()->address());
    }
    rank_.group.all_gather_lists(addresses);
    const std::vector<std::string> answers = rank_.group.all_gather_lists({}).front();
    for (std::size_t thread = 0; thread < clients.size(); ++thread) {
      clients[thread]->connect(answers.at(first_lane + thread), rank_.name_of(0));
    }
    return clients;
  }

  /// Returns when it started.
  Ticks run(const Clients& clients, const Briefing& briefing, std::vector<Walk>& walks,
            std::vector<LaneResult>& results, const Params& params, bool timed) const {
    const Ticks length = Clock::get().ticks(params.number(timed ? "duration" : "warmup"));
    ThreadBarrier barrier(clients.size());
    std::optional<TimedPart> part;
    Ticks start = 0;
    rank_.on_each_thread([&](std::size_t thread) {
      RemoteClient& client = *clients[thread];
      client.fill_source(briefing.source_seed);
      barrier.wait(rank_.deadline);
      if (thread == 0) {
        rank_.group.barrier();
        if (timed) part.emplace(rank_);
        start = Clock::get().now();
      }
      barrier.wait(rank_.deadline);
      results[thread] = client.write_until(walks[thread], start + length, rank_.deadline);
      walks[thread].skip(results[thread].writes);
      if (briefing.active) client.say_done(rank_.deadline);
    });
    return start;
  }

  static Outcome summarize(const std::vector<LaneResult>& results, Ticks start, std::size_t size) {
    LaneResult all;
    for (const LaneResult& result : results) {
      all.writes += result.writes;
      all.latency.merge(result.latency);
      all.round_trips += result.round_trips;
      all.wire_bytes += result.wire_bytes;
      all.finished_at = std::max(all.finished_at, result.finished_at);
      all.replies_match &= result.replies_match;
    }
    const auto writes = static_cast<double>(all.writes);
    const Window window = window_between(start, all.finished_at);
    const double rate = writes / window.seconds();
    return {.metrics = {{"bandwidth", rate * static_cast<double>(size)},
                        {"throughput", rate},
                        {"round_trips_per_op", static_cast<double>(all.round_trips) / writes},
                        {"wire_bytes_per_op", static_cast<double>(all.wire_bytes) / writes}},
            .distributions = {{"latency", all.latency}},
            .checks = {{"data_intact", all.replies_match}},
            .window = window};
  }

  Rank& rank_;
  std::unique_ptr<fabric::Fabric> fabric_;
};

}  // namespace

std::unique_ptr<Fixture> remote_fixture(Rank& rank, const Params& params) {
  return rank.index() == 0 ? set_up_with<ServerFixture>(rank, params)
                           : set_up_with<ClientFixture>(rank, params);
}

}  // namespace hetbench::microbench::nvm

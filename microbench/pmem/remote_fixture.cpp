#include "microbench/pmem/remote_fixture.hpp"

#include <hetbench/setup.hpp>

#include "core/pattern.hpp"
#include "hardware/pmem/survey.hpp"
#include "hardware/topology/affinity.hpp"
#include "microbench/pmem/media.hpp"
#include "microbench/pmem/remote_client.hpp"
#include "microbench/pmem/remote_server.hpp"
#include "sdk/ddio_setup.hpp"

namespace hetbench::microbench {
namespace {

/// The server tells the clients this before a case.
struct Briefing {
  std::uint64_t source_seed = 0;
  std::uint64_t modules = 1;
  bool active = false;  ///< The server polls, so each client thread must tell it when it is done.
};

/// One lane made this many writes in each pass. The server finds the timed ones from the two.
struct LaneWrites {
  std::uint64_t warmup = 0;
  std::uint64_t timed = 0;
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
    require_socket(settings.knobs[kSocket], pool.medium().numa, writer_node(settings));
    if (settings.modules == Modules::kOne)
      settings.layout = confined_to_one_module(settings.layout, pool.medium());
    const DdioSetting ddio(rank_, settings.knobs, *fabric_);
    RemoteServer server(*fabric_, pool, settings);
    std::vector<Link> links;
    links.reserve(settings.layout.lanes);
    for (std::size_t lane = 0; lane < settings.layout.lanes; ++lane) {
      links.push_back(link_from(1 + lane / *settings.knobs[kClientThreads], server));
    }
    connect_all(rank_, links);
    const Briefing briefing{fresh_source_seed(settings.seed), settings.layout.modules,
                            server.is_active()};
    rank_.group.all_gather_values(briefing);

    TimedWindow window(rank_, params);
    window.prepare = [&](const Pass& /*pass*/) { server.clear_words(); };
    window.on_each_thread([&](const Pass& pass) {
      if (server.is_active()) server.serve(pass.thread, rank_.deadline);
    });
    Outcome outcome = check_pool(pool, settings, briefing.source_seed, server);
    ddio.add_details(outcome);
    return outcome;
  }

 private:
  /// Returns the adapter's NUMA node for one-sided writes, and that of the handlers otherwise.
  [[nodiscard]] int writer_node(const RemoteSettings& settings) const {
    return settings.two_sided ? current_node() : fabric_->identity().numa.value_or(current_node());
  }

  std::unique_ptr<pmem::Pool> open_far_pool(const RemoteSettings& settings) {
    if (settings.knobs[kSocket] != "far") return nullptr;
    Params far = settings.knobs;
    const std::string path = settings.knobs[kFarPath];
    far.set(param::kPath.name, path == "auto" ? far_directory(writer_node(settings)) : path);
    rank_.conditions = without_pool_;
    return open_media(rank_, far);
  }

  /// Collective. Learns from the clients how many writes each lane made, and looks for those.
  [[nodiscard]] Outcome check_pool(const pmem::Pool& pool, const RemoteSettings& settings,
                                   std::uint64_t source_seed, const RemoteServer& server) const {
    std::vector<std::byte> source(settings.layout.length + kSourceSlack);
    fill_pattern(source, source_seed);
    Outcome outcome{.checks = {{"data_intact", true}}};
    Touches touches;
    std::uint64_t total = 0;
    std::size_t lane = 0;
    for (const std::vector<LaneWrites>& client : rank_.group.all_gather_vectors<LaneWrites>({})) {
      for (const LaneWrites& writes : client) {
        Walk walk(settings.layout, lane++, settings.seed);
        walk.skip(writes.warmup);
        outcome.checks["data_intact"] &= holds_writes(pool.bytes(), walk, writes.timed, source);
        touches.add(count_touches(walk, writes.timed, settings.layout.length));
        total += writes.timed;
      }
    }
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
    for (const std::string_view knob :
         {kSide.name, kAlign.name, kPad.name, kWriteOffset.name, kHandlerStore.name,
          param::kFlush.name, kWriteDepth.name, kServerThreads.name, kWrittenModule.name,
          kSocket.name, kAtomics.name}) {
      outcome.details[std::string(knob)] = Parameter{}.format(*settings.knobs.find(knob));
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
    std::vector<std::unique_ptr<RemoteClient>> clients;
    std::vector<Link> links;
    for (std::size_t thread = 0; thread < threads; ++thread) {
      clients.push_back(std::make_unique<RemoteClient>(*fabric_, settings, first_lane + thread));
      links.push_back(link_to(0, *clients.back()));
    }
    connect_all(rank_, links);
    const Briefing briefing = rank_.group.all_gather_values(Briefing{}).front();
    settings.layout.modules = briefing.modules;

    std::vector<LaneWrites> lanes(threads);
    TimedWindow window(rank_, params);
    window.prepare = [&](const Pass& pass) {
      // The warm-up writes other data, which cannot pass the server's check.
      for (const auto& client : clients)
        client->fill_source(pass.timed ? briefing.source_seed : mix(briefing.source_seed));
    };
    const LaneResult all = window.on_each_thread([&](Pass& pass) {
      LaneWrites& lane = lanes[pass.thread];
      Walk walk(settings.layout, first_lane + pass.thread, settings.seed);
      walk.skip(lane.warmup);
      LaneResult result = clients[pass.thread]->write_until(walk, pass.end, rank_.deadline);
      pass.finished = result.finished_at;
      (pass.timed ? lane.timed : lane.warmup) = result.writes;
      if (briefing.active) clients[pass.thread]->say_done(rank_.deadline);
      return result;
    });
    rank_.group.all_gather_vectors(lanes);

    const auto writes = static_cast<double>(all.writes);
    Outcome outcome{
        .metrics = {{"round_trips_per_op", static_cast<double>(all.round_trips) / writes},
                    {"wire_bytes_per_op", static_cast<double>(all.wire_bytes) / writes}},
        .distributions = {{"latency", all.latency}},
        .checks = {{"data_intact", all.replies_match}}};
    window.report_rate(outcome, "throughput", writes);
    window.report_rate(outcome, "bandwidth", writes * static_cast<double>(settings.size));
    return outcome;
  }

 private:
  Rank& rank_;
  std::unique_ptr<fabric::Fabric> fabric_;
};

}  // namespace

std::unique_ptr<Fixture> remote_fixture(Rank& rank, const Params& params) {
  return rank.index() == 0 ? set_up_with<ServerFixture>(rank, params)
                           : set_up_with<ClientFixture>(rank, params);
}

}  // namespace hetbench::microbench

#include "systems/octopus/bench/io_fixture.hpp"

#include <algorithm>

#include <hetbench/connect.hpp>

#include "core/pattern.hpp"
#include "hardware/topology/affinity.hpp"
#include "runtime/durable/protocol.hpp"
#include "sdk/pmem_setup.hpp"
#include "systems/octopus/bench/hints.hpp"
#include "systems/octopus/bench/record_file.hpp"

namespace hetbench::octopus {
namespace {

/// Warm-up and the timed part. A server cannot wait at a barrier while it is needed, so each client
/// rank ends a phase by creating an empty file on every server.
constexpr std::size_t kPhases = 2;

/// Who does what.
struct Cast {
  explicit Cast(const Params& params)
      : servers(params.count("servers")),
        clients(params.count("ranks") - servers),
        threads(params.count("threads")),
        file_size(params.count("file_size")) {}

  [[nodiscard]] std::size_t files_on(std::size_t server) const {
    return (clients * threads + servers - 1 - server) / servers;
  }
  [[nodiscard]] FormatOptions format_of(std::size_t server) const {
    // The memory is scratch, or the user has permitted this with `overwrite`.
    return {files_on(0) + kPhases * clients, server, servers, true};
  }
  [[nodiscard]] std::size_t pool_bytes() const {
    return pool_size(files_on(0), file_size, format_of(0));
  }
  /// A few files would not spread evenly by themselves.
  [[nodiscard]] std::string path_on(std::size_t server, const std::string& stem) const {
    for (std::size_t suffix = 0;; ++suffix) {
      std::string path = fmt::format("{}.{}", stem, suffix);
      if (server_of(path, servers) == server) return path;
    }
  }

  std::size_t servers;
  std::size_t clients;
  std::size_t threads;
  std::size_t file_size;
};

RecordLayout layout_of(const Params& params, std::size_t file) {
  const std::size_t stride = record_stride(params);
  return {.size = params.count("size"),
          .stride = stride,
          .records = params.count("file_size") / stride,
          .scattered = params.text("pattern") == "scattered",
          .depth = params.count("depth"),
          .seed = mix(params.count("seed"), file)};
}

/// What a server tells the clients of itself.
struct Site {
  durable::Platform platform;
  bool on_socket = false;
  bool ddio_off = false;
};

class IoFixture final : public Fixture {
 public:
  IoFixture(Rank& rank, const Params& params) : rank_(rank), cast_(params), step_(step_of(params)) {
    if (is_server()) pool_ = open_pool(rank, params, cast_.pool_bytes());
    const bool moves = is_server() && takes(step_, Step::kSocket);
    cpu_ = spare_cpu_on(rank, moves ? pool_->medium().numa : std::nullopt);
    // Before the fabric is opened, which prefers an adapter on the thread's node.
    move_to_memory();
    fabric_ = open_fabric(rank, params);
    if (is_server()) ddio_.emplace(rank, params, *fabric_, pool_->medium());
  }

  Outcome measure(const Params& params) override {
    move_to_memory();
    return is_server() ? serve() : work(params);
  }

 private:
  struct Lane {
    std::unique_ptr<Client> client;
    std::unique_ptr<RecordFile> file;
    RecordFile::Run run;
    bool intact = false;
  };

  [[nodiscard]] bool is_server() const { return rank_.index() < cast_.servers; }

  void move_to_memory() {
    if (!cpu_) return;
    rank_.cpus = {*cpu_};
    pin_this_thread(*cpu_);
    // open_pool() has noted the distance that this removes.
    std::erase_if(rank_.conditions.notes, [&](const std::string& note) {
      return note.starts_with(pool_->name() + " is on NUMA node");
    });
  }

  Outcome serve() {
    Outcome outcome;
    const std::string off_socket =
        obstacle_to_socket(pool_->medium(), fabric_->identity(), current_node());
    const Site site{durable::platform_of(pool_->medium(), fabric_->identity()),
                    record_hint(outcome, step_, Step::kSocket, off_socket),
                    record_hint(outcome, step_, Step::kDdioOff, ddio_->obstacle())};
    format(*pool_, cast_.format_of(rank_.index()));
    Server server(*fabric_, *pool_, {.platform = site.platform});
    server.on_drop = [](const Error& error) { throw error; };
    rank_.group.all_gather_values(site);

    const auto offers = rank_.group.all_gather_lists({});
    std::vector<std::string> answers;
    for (std::size_t client = cast_.servers; client < offers.size(); ++client) {
      for (std::size_t thread = 0; thread < cast_.threads; ++thread) {
        answers.push_back(server.accept(offers[client].at(thread * cast_.servers + rank_.index()),
                                        rank_.name_of(client)));
      }
    }
    rank_.group.all_gather_lists(answers);
    rank_.group.barrier();

    const auto serve_phase = [&](std::size_t phase) {
      Waiter waiter(rank_.deadline, "the work of", "the clients");
      while (server.files() < cast_.files_on(rank_.index()) + phase * cast_.clients) {
        waiter.until([&] { return server.poll() > 0; });
      }
      server.drain(rank_.deadline);
    };
    serve_phase(1);
    rank_.group.barrier();
    {
      const TimedPart timed(rank_);
      serve_phase(2);
    }
    rank_.group.barrier();
    rank_.group.barrier();  // The clients have read their files back.
    return outcome;
  }

  std::vector<Lane> connect(const Params& params, std::span<const Site> sites) {
    std::vector<durable::Platform> platforms;
    for (const Site& site : sites) platforms.push_back(site.platform);
    const ClientOptions options{.servers = cast_.servers,
                                .transfers = {flush_for(params, platforms),
                                              durable::WeakFlush::kAllow, params.count("depth")},
                                .timeout = std::max(rank_.deadline.seconds_left(), 1e-3)};
    std::vector<Lane> lanes(cast_.threads);
    std::vector<std::string> offers;
    for (Lane& lane : lanes) {
      lane.client = std::make_unique<Client>(*fabric_, options);
      for (std::size_t server = 0; server < cast_.servers; ++server) {
        offers.push_back(lane.client->address(server));
      }
    }
    rank_.group.all_gather_lists(offers);
    const auto answers = rank_.group.all_gather_lists({});
    for (std::size_t thread = 0; thread < lanes.size(); ++thread) {
      for (std::size_t server = 0; server < cast_.servers; ++server) {
        lanes[thread].client->connect(server, answers[server].at(file_of(thread)),
                                      rank_.name_of(server));
      }
    }
    rank_.group.barrier();
    return lanes;
  }

  [[nodiscard]] std::size_t file_of(std::size_t thread) const {
    return (rank_.index() - cast_.servers) * cast_.threads + thread;
  }

  void end_phase(Client& client, std::size_t phase) const {
    for (std::size_t server = 0; server < cast_.servers; ++server) {
      client.create(cast_.path_on(server, fmt::format("/done/{}/{}", phase, rank_.index())));
    }
  }

  Outcome work(const Params& params) {
    std::vector<Site> sites = rank_.group.all_gather_values(Site{});
    sites.resize(cast_.servers);
    std::vector<Lane> lanes = connect(params, sites);
    const bool writes = params.text("operation") == "write";
    const auto run_until = [&](Lane& lane, Ticks end) {
      lane.run = writes ? lane.file->write_until(end, rank_.deadline)
                        : lane.file->read_until(end, rank_.deadline);
    };
    const Clock& clock = Clock::get();
    ThreadBarrier barrier(lanes.size());
    std::optional<TimedPart> timed;
    Ticks start = 0;
    rank_.on_each_thread([&](std::size_t thread) {
      Lane& lane = lanes[thread];
      const std::size_t file = file_of(thread);
      lane.file = std::make_unique<RecordFile>(
          *fabric_, *lane.client,
          cast_.path_on(file % cast_.servers, fmt::format("/data/{}", file)),
          layout_of(params, file));
      if (!writes) lane.file->fill();
      run_until(lane, clock.now() + clock.ticks(params.number("warmup")));
      barrier.wait(rank_.deadline);
      if (thread == 0) {
        end_phase(*lane.client, 1);
        rank_.group.barrier();
        timed.emplace(rank_);
        start = clock.now();
      }
      barrier.wait(rank_.deadline);
      run_until(lane, start + clock.ticks(params.number("duration")));
    });
    timed.reset();
    end_phase(*lanes[0].client, 2);
    rank_.group.barrier();
    rank_.on_each_thread(
        [&](std::size_t thread) { lanes[thread].intact = lanes[thread].file->is_intact(); });
    rank_.group.barrier();

    Outcome outcome = figures_of(params, lanes, start);
    describe_tuning(outcome, params, lanes, sites);
    return outcome;
  }

  static Outcome figures_of(const Params& params, std::span<const Lane> lanes, Ticks start) {
    Histogram latency;
    Ticks finished_at = 0;
    std::uint64_t round_trips = 0;
    std::uint64_t wire_bytes = 0;
    for (const Lane& lane : lanes) {
      latency.merge(lane.run.latency);
      finished_at = std::max(finished_at, lane.run.finished_at);
      round_trips += lane.run.traffic.round_trips;
      wire_bytes += lane.run.traffic.bytes_in + lane.run.traffic.bytes_out;
    }
    const auto transfers = static_cast<double>(latency.count());
    const Window window = window_between(start, finished_at);
    const double throughput = transfers / window.seconds();
    return {.metrics = {{"bandwidth", throughput * params.number("size")},
                        {"throughput", throughput},
                        {"useful_bytes_per_op", params.number("size")},
                        {"wire_bytes_per_op", static_cast<double>(wire_bytes) / transfers},
                        {"round_trips_per_op", static_cast<double>(round_trips) / transfers}},
            .distributions = {{"latency", latency}},
            .checks = {{"data_intact", std::ranges::all_of(lanes, &Lane::intact)}},
            .window = window};
  }

  void describe_tuning(Outcome& outcome, const Params& params, std::span<const Lane> lanes,
                       std::span<const Site> sites) const {
    pmem::Survives survives = pmem::Survives::kPowerLoss;
    durable::Flush flush = durable::Flush::kReadBatched;
    for (const Lane& lane : lanes) {
      survives = std::min(survives, lane.client->survives(lane.file->file()));
      const durable::Flush own = lane.client->flush_of(lane.file->file());
      if (own != durable::Flush::kReadBatched) flush = own;
    }
    mark_durability(outcome, survives);
    outcome.details["flush"] = to_string(flush);
    const std::string not_chained = params.text("operation") == "read" ? "a read needs no flush"
                                    : flush == durable::Flush::kReadBatched
                                        ? ""
                                        : fmt::format("the flush is {}", to_string(flush));
    const std::array applied = {std::ranges::all_of(sites, &Site::on_socket),
                                std::ranges::all_of(sites, &Site::ddio_off),
                                record_hint(outcome, step_, Step::kAligned, ""),
                                record_hint(outcome, step_, Step::kChained, not_chained)};
    outcome.metrics["hints_applied"] = static_cast<double>(std::ranges::count(applied, true));
  }

  Rank& rank_;
  Cast cast_;
  Step step_;
  std::unique_ptr<pmem::Pool> pool_;
  std::optional<int> cpu_;
  std::unique_ptr<fabric::Fabric> fabric_;
  std::optional<DdioStep> ddio_;
};

}  // namespace

Demand io_demand(const Params& params) {
  const Cast cast(params);
  const RecordLayout layout = layout_of(params, 0);
  const std::size_t files = cast.clients * cast.threads;
  // A connection is two endpoints, for each of which libfabric keeps pools of bounce buffers.
  const bool ofi = params.text("fabric") == "ofi" || params.text("provider") != "auto";
  const std::size_t connection = ofi ? 80 * kMiB : kMiB;
  const std::size_t lane = layout.buffer_bytes() + 2 * layout.stride + cast.servers * connection;
  const std::size_t passes = (cast.file_size / kMiB + 1) * 2;
  Demand demand{.extra_seconds = static_cast<double>(files * (cast.file_size + lane)) / 2e8 +
                                 static_cast<double>(passes + 32) *
                                     modelled_seconds(params, files * layout.buffer_bytes())};
  demand.ranks.assign(cast.servers, {"server", 1, true, cast.pool_bytes() + files * connection});
  demand.ranks.insert(demand.ranks.end(), cast.clients,
                      {"client", cast.threads, true, cast.threads * lane});
  return demand;
}

std::unique_ptr<Fixture> set_up_io(Rank& rank, const Params& params) {
  return set_up_with<IoFixture>(rank, params);
}

}  // namespace hetbench::octopus

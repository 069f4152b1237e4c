#include <hetbench/pmem.hpp>

#include "tests/xstore/soak/board.hpp"

namespace hetbench::test::xstore_soak {
namespace {

/// The processes far outnumber the cores, so none spins while it is idle.
constexpr double kIdleSeconds = 1e-4;

std::unique_ptr<pmem::Pool> blank_log() {
  return pmem::Pool::create({.size = xstore::Server::log_bytes_for(0, 0, kLongestValue)});
}

std::vector<wal::Copies> connect_to_hosts(const Stage& stage, Fabric& fabric) {
  std::vector<wal::Copies> logs(kLogs);
  for (std::size_t host = 0; host < kHosts; ++host) {
    const Line line = Door::knock(stage.door_of_host(host));
    for (wal::Copies& copies : logs) {
      // With this method a host that is stopped answers no flush.
      auto copy = std::make_unique<wal::RemoteCopy>(fabric, durable::Flush::kCpu);
      line.say(copy->address());
      copy->connect(line.hear(), fmt::format("host {}", host));
      copies.push_back(std::move(copy));
    }
  }
  return logs;
}

struct SoakWorker {
  explicit SoakWorker(xstore::Server& server) : worker(server) {}
  std::mutex mutex;
  xstore::Server::Worker worker;
};

void serve_calls(const Stage& stage, SoakWorker& served, std::size_t server, std::uint64_t life) {
  while (true) {
    try {
      const std::scoped_lock lock(served.mutex);
      if (served.worker.poll() > 0) continue;
    } catch (const Error&) {
      if (server != 0 || life > stage.board.doomed_life) throw;
    }
    sleep_seconds(kIdleSeconds);
  }
}

}  // namespace

void run_host(const Stage& stage, std::size_t host) {
  const auto fabric = fabric::open(stage.fabric);
  std::vector<std::unique_ptr<pmem::Pool>> pools;
  std::deque<wal::Replica> replicas;
  while (replicas.size() < kLogs) replicas.emplace_back(*fabric, *pools.emplace_back(blank_log()));
  const Door door(stage.door_of_host(host));
  stage.board.host_is_up[host] = true;
  while (true) {
    std::size_t flushes = 0;
    for (wal::Replica& replica : replicas) flushes += replica.poll();
    const std::optional<Line> line = door.answer(flushes > 0 ? 0 : kIdleSeconds);
    if (!line) continue;
    try {
      for (wal::Replica& replica : replicas) line->say(replica.admit(line->hear(), "a server"));
    } catch (const Error&) {
      continue;  // The server was killed as it started. One that was not will complain.
    }
  }
}

void run_server(const Stage& stage, std::size_t server, std::uint64_t life) {
  const auto fabric = fabric::open(stage.fabric);
  // There is little room, so the queues last only if the room of erased keys is given back.
  xstore::ServerOptions options{.first_key = first_key_of(server),
                                .last_key = first_key_of(server + 1) - 1,
                                .room = 500,
                                .max_value = kLongestValue,
                                .heap_bytes = 256 * kKiB,
                                .key_rows = life % 2 == 0,
                                .log_timeout = 0.3,
                                .probe_interval = 0.05,
                                .lease = 0.05};
  const auto own_log = blank_log();
  std::vector<wal::Copies> logs;
  if (server == 0) {
    options.failover.configuration_directory = stage.directory;
    logs = connect_to_hosts(stage, *fabric);
  } else {
    logs.push_back(wal::local_copy(*own_log));
  }
  std::vector<Key> keys(kLoadedKeys);
  std::iota(keys.begin(), keys.end(), options.first_key);
  Blob value;
  const xstore::Pairs loaded{keys,
                             [&](std::size_t i) { return Bytes(value = numbered_value(i + 1)); }};
  const auto running = life == 1 ? xstore::Server::load(*fabric, options, loaded, std::move(logs))
                                 : xstore::Server::recover(*fabric, options, std::move(logs));
  running->train(50);

  std::deque<SoakWorker> workers;
  while (workers.size() < kLogs) {
    std::thread([&, served = &workers.emplace_back(*running)] {
      stage.children.guarded("a worker", [&] { serve_calls(stage, *served, server, life); });
    }).detach();
  }
  const Door door(stage.door_of_server(server));
  if (server == 0) stage.board.serving_life = life;
  for (std::size_t visitors = 0;;) {
    running->retrain();
    if (server == 0 && life > stage.board.doomed_life)
      stage.board.dropped_copies = running->dropped_copies().size();
    const std::optional<Line> line = door.answer(0.01);
    if (!line) continue;
    try {
      line->say_value(life);
      line->say_value(running->layout());
      const Address client = line->hear();
      SoakWorker& served = workers[visitors++ % workers.size()];
      const std::scoped_lock lock(served.mutex);
      line->say(served.worker.accept(client, "a client"));
    } catch (const Error&) {
      continue;  // The client has gone, or this server has been taken over.
    }
  }
}

}  // namespace hetbench::test::xstore_soak

#include <cmath>
#include <thread>

#include <hetbench/drtm.hpp>
#include <hetbench/txn.hpp>

#include "hardware/htm/support.hpp"
#include "systems/drtm/durability.hpp"
#include "systems/drtm/engine/engine.hpp"
#include "systems/drtm/engine/handshake.hpp"
#include "systems/drtm/protocols/definition.hpp"

namespace hetbench::drtm {
namespace {

void validate(const txn::Schema& schema, const Options& options, const Durability& durability) {
  const auto require = [](bool holds, std::string_view rule) {
    if (!holds) throw InputError("{}", rule);
  };
  const ProtocolDefinition protocol = definition_of(options);
  require(options.nodes <= txn::kMaxNodes && options.node < options.nodes,
          "there are 1 to 256 nodes, numbered from 0");
  require(options.workers > 0 && options.workers <= kMaxWorkers, "a node has 1 to 1024 workers");
  require(options.depth > 0 && options.depth <= protocol.max_depth,
          "the depth is 1 to 256, or with calvin to 65536");
  require(options.lease >= 1e-6 && options.lease <= kLongestLease && options.skew_allowance >= 0,
          "a lease takes 1us to 50ms, and the allowance for skew is not negative");
  require(options.timeout > 0, "the timeout must be above 0 seconds");
  require(options.separate_clocks || options.skew == 0, "an injected skew needs separate_clocks");
  require(options.phases.lock != Via::kHybrid && options.phases.validate != Via::kHybrid &&
              options.phases.commit != Via::kHybrid,
          "only reads can be hybrid");
  require(!options.rtm || protocol.can_use_rtm, "only drtm uses RTM");
  require(protocol.can_chop || !options.chopping,
          "calvin runs each call whole, so it takes no chopping");
  require(options.write_back == WriteBack::kPlain || (durability.memory != nullptr && !options.rtm),
          "flushing the rows needs persistent memory, and no RTM");
  require(
      protocol.input_logging == nullptr || (options.write_back == WriteBack::kPlain &&
                                            !options.locks_in_dram && !options.accept_torn_tables),
      "calvin's tables are in DRAM, so it takes no write_back, locks_in_dram or "
      "accept_torn_tables");
  require(schema.procedures.size() < txn::Call::kNoPrelude, "a schema has at most 254 procedures");
  for (const txn::Procedure& procedure : schema.procedures)
    require(!procedure.pieces.empty() && procedure.pieces.size() < 256,
            "a procedure has 1 to 255 pieces");
  if (options.chopping) txn::require_legal_chopping(schema.procedures);
  if (options.rtm && !sabotage::emulates_htm() && !htm::support().runs_regions)
    throw Unavailable("{}", htm::support().reason);
}

Locking locking_for(fabric::Fabric& fabric, const Options& options) {
  const fabric::Atomicity level = fabric.capabilities().atomicity;
  if (!definition_of(options).needs_atomics(options)) return Locking::kCpu;
  if (level == fabric::Atomicity::kNone)
    throw Unavailable(
        "this fabric has no atomics; use protocol=occ with lock_by=rpc, or protocol=calvin");
  const bool cpu_is_safe =
      level == fabric::Atomicity::kGlobal || sabotage::has(sabotage::Flaw::kCpuLocksOnAnyAdapter);
  if (options.locking == Locking::kAuto) return cpu_is_safe ? Locking::kCpu : Locking::kLoopback;
  if (options.locking == Locking::kCpu && !cpu_is_safe)
    throw Unavailable(
        "this adapter's atomics do not exclude the CPU's; use locking=loopback or handshake");
  if (options.locking == Locking::kHandshake) require_handshake_works(fabric, options.timeout);
  return options.locking;
}

void require_logs(const Durability& durability, const Options& options) {
  const std::size_t logs = definition_of(options).input_logging != nullptr ? 1 : options.workers;
  if (durability.memory == nullptr || durability.logs.size() != logs) {
    throw InputError(
        "logging takes persistent memory for the tables, and a log for each worker or, with "
        "calvin, one for the node");
  }
  for (const wal::Copies& copies : durability.logs) {
    for (const auto& copy : copies) {
      if (copy->size() < kLeastLog)
        throw InputError("a worker's log needs {} bytes, and {} has {}", kLeastLog, copy->name(),
                         copy->size());
    }
  }
}

}  // namespace

ProtocolDefinition definition_of(const Options& options) {
  constexpr std::array kDefinitions = {drtm_definition, occ_definition, calvin_definition};
  static_assert(kDefinitions.size() == kProtocolNames.size());
  return kDefinitions.at(static_cast<std::size_t>(options.protocol))();
}

Stats& Stats::operator+=(const Stats& more) {
  for (const auto count :
       {&Stats::attempts, &Stats::aborts, &Stats::fallbacks, &Stats::remote_reads,
        &Stats::leased_reads, &Stats::lapsed_leases, &Stats::blocked_by_lease, &Stats::lookups,
        &Stats::bucket_reads, &Stats::round_trips, &Stats::logged_bytes, &Stats::checkpoints,
        &Stats::htm_attempts, &Stats::htm_commits, &Stats::htm_conflict_aborts,
        &Stats::htm_capacity_aborts, &Stats::reconnaissances}) {
    this->*count += more.*count;
  }
  return *this;
}

Node::Node(fabric::Fabric& fabric, const txn::Schema& schema, const Options& options,
           const Durability& durability) {
  validate(schema, options, durability);
  Options resolved = options;
  resolved.locking = locking_for(fabric, options);
  const ProtocolDefinition protocol = definition_of(options);
  state_ =
      std::make_unique<NodeState>(fabric, schema, std::move(resolved), protocol.checksums,
                                  protocol.input_logging != nullptr ? nullptr : durability.memory);
  state_->survives = survival_of(durability, options);
  for (std::unique_ptr<Engine>& engine : protocol.make_engines(*state_))
    workers_.push_back(std::make_unique<Worker>(std::move(engine)));
}

Node::~Node() {
  if (!state_->store.is_open() || state_->store.memory()->medium().nameless) return;
  try {
    close();
  } catch (const std::exception&) {
    return;  // The tables stay marked as open, which is the safe side.
  }
}

void Node::close() {
  for (const auto& worker : workers_) worker->engine_->close();
  state_->store.close();
}

std::size_t Node::memory_size(const txn::Schema& schema, const Options& options) {
  const ProtocolDefinition protocol = definition_of(options);
  const Layout layout(schema, options, protocol.checksums);
  return protocol.input_logging != nullptr
             ? protocol.input_logging->memory_size(layout, options.nodes)
             : layout.size;
}

std::unique_ptr<Node> Node::create(fabric::Fabric& fabric, const txn::Schema& schema,
                                   const Options& options, const Population& populate,
                                   Durability durability) {
  if (durability.memory != nullptr || !durability.logs.empty()) require_logs(durability, options);
  std::unique_ptr<Node> node(new Node(fabric, schema, options, durability));
  if (const InputLogging* const own = definition_of(options).input_logging;
      own != nullptr && durability.memory != nullptr) {
    own->create(*node->worker(0).engine_, std::move(durability), populate);
    return node;
  }
  NodeState& node_state = *node->state_;
  node_state.store.prepare_for_new_tables(options);
  std::vector<std::uint64_t> log_ids;
  for (std::size_t worker = 0; worker < durability.logs.size(); ++worker) {
    WorkerLog& log = node->worker(worker).engine_->log;
    log.create(std::move(durability.logs[worker]), durability.failover);
    log_ids.push_back(log.writer().id());
  }
  node_state.store.populate(populate);
  if (durability.memory == nullptr) return node;
  node_state.store.open(opening_of_new(node_state, log_ids));
  return node;
}

std::unique_ptr<Node> Node::recover(fabric::Fabric& fabric, const txn::Schema& schema,
                                    const Options& options, Durability durability) {
  require_logs(durability, options);
  if (options.locks_in_dram)
    throw InputError("a node whose locks were in DRAM cannot be recovered");
  std::unique_ptr<Node> node(new Node(fabric, schema, options, durability));
  if (const InputLogging* const own = definition_of(options).input_logging) {
    own->recover(*node->worker(0).engine_, std::move(durability));
    return node;
  }
  NodeState& node_state = *node->state_;
  node_state.store.open(examine_stored(node_state, durability));
  for (std::size_t worker = 0; worker < options.workers; ++worker)
    node->worker(worker).engine_->recover(std::move(durability.logs[worker]), durability.failover);
  // A lock may have been taken over a lease, or a lease lost, whose readers rely on it until it
  // ends.
  if (options.nodes > 1 && !sabotage::skips_wait_for_leases()) {
    std::this_thread::sleep_for(std::chrono::duration<double>(kLongestLease) +
                                std::chrono::microseconds(4 * node_state.clock.allowance));
  }
  node_state.store.finish_redo(logs_of_peers_to_redo(node_state));
  return node;
}

Locking Node::locking() const { return state_->options.locking; }

pmem::Survives Node::survives() const {
  const Store& store = state_->store;
  return store.header().is_covered != 0 && store.has_unlogged_peer() ? pmem::Survives::kProcessCrash
                                                                     : state_->survives;
}

bool Node::may_be_torn() const { return state_->store.header().may_be_torn != 0; }

bool Node::awaits_other_nodes() const { return state_->store.awaits_redo(); }

void Node::set_skew_allowance(double seconds) {
  state_->clock.allowance = static_cast<std::uint64_t>(std::ceil(seconds * 1e6));
  if (state_->options.separate_clocks) state_->clock.trusted_until = 0;
}

txn::Inspector Node::inspector() const {
  if (awaits_other_nodes())
    throw Error("the tables await the other nodes' logs; connect and poll all nodes first");
  return [this](TableId id, const std::function<void(const txn::Row&)>& visit) {
    Table& table = state_->store.table(id);
    std::vector<OrderedIndex::Hit> hits;
    std::vector<IndexVersion> index_versions;
    if (table.ordered) table.ordered->scan(0, UINT64_MAX, SIZE_MAX, hits, index_versions);
    for (const OrderedIndex::Hit& hit : hits)
      visit({hit.key, table.entry(hit.entry).image.value()});
    // A row counts only if the index leads to it.
    for (EntryId entry = 1; table.hash && entry <= table.high_water(); ++entry) {
      Image& image = table.entry(entry).image;
      if (IndexVersion unused;
          version::is_present(image.version) && table.find(image.key, unused) == entry)
        visit({image.key, image.value()});
    }
  };
}

void Node::map_ahead(double times) { state_->store.map_ahead(times); }

std::size_t Node::locks_held() const {
  std::size_t held = 0;
  for (const auto& worker : workers_) held += worker->engine_->own_locks_held();
  for (std::size_t id = 0; id < state_->store.tables(); ++id) {
    const Table& table = state_->store.table(static_cast<TableId>(id));
    for (EntryId entry = 1; entry <= table.high_water(); ++entry)
      held += state::is_lock(load(table.state(entry))) || load(table.entry(entry).handshake) != 0
                  ? 1
                  : 0;
  }
  return held;
}

Worker::Worker(std::unique_ptr<Engine> engine) : engine_(std::move(engine)) {}

Worker::~Worker() = default;

fabric::Address Worker::address(std::size_t node) const {
  return engine_->scheduler.network().address(node);
}

void Worker::connect(std::size_t node, const fabric::Address& address, const std::string& name) {
  engine_->scheduler.network().connect(node, address, name);
}

void Worker::disconnect(std::size_t node, fabric::Fencing fencing) {
  Network& network = engine_->scheduler.network();
  if (fencing == fabric::Fencing::kRequired) {
    if (!engine_->node.fabric.capabilities().reset_fences) {
      throw Unavailable(
          "on this fabric node {} keeps its keys after a disconnection; make sure that its process "
          "has ended, and disconnect it with Fencing::kWaived",
          node);
    }
    network.fence(node);
  }
  network.disconnect(node, "it was disconnected");
}

bool Worker::is_connected(std::size_t node) const {
  return engine_->scheduler.network().is_connected(node);
}

std::size_t Worker::unsettled_rows(std::size_t node) const {
  return engine_->unsettled.rows_on(node);
}

std::string Worker::explain(const Result& result) const {
  return engine_->scheduler.explain(result);
}

const std::string& Worker::trouble_with(std::size_t node) const {
  return engine_->scheduler.network().trouble(node);
}

void Worker::start(const txn::Call& call, std::uint64_t tag, std::optional<std::size_t> home,
                   PhaseTimer timer) {
  engine_->start(call, tag, home.value_or(engine_->options.node), timer);
}

std::span<const Result> Worker::poll() { return engine_->poll(); }

Result Worker::run(const txn::Call& call, std::optional<std::size_t> home) {
  if (room() != engine_->options.depth || engine_->parked.has_callers())
    throw Error("a worker has calls in flight, or is recovering; poll() first");
  start(call, 0, home);
  std::span<const Result> results;
  // Every other wait of a call has a limit of its own.
  Deadline patience = Deadline::after(HUGE_VAL);
  bool was_parked = false;
  Waiter(patience, "", "").until([&] {
    if (!was_parked && engine_->parked.has_callers()) {
      was_parked = true;
      patience = Deadline::after(engine_->options.timeout);
    }
    if (was_parked && patience.expired())
      throw Timeout("a chopped call waits for a node to come back; poll() for its result");
    return !(results = poll()).empty();
  });
  return results.front();
}

std::size_t Worker::room() const { return engine_->room(); }

bool Worker::is_idle() const { return engine_->is_idle(); }

Skew Worker::measure_skew() { return engine_->measure_skew(); }

std::vector<std::string> Worker::dropped_log_copies() const {
  return engine_->log.is_open() ? engine_->log.writer().dropped() : std::vector<std::string>();
}

Stats Worker::take_stats() { return std::exchange(engine_->scheduler.stats, {}); }

const txn::History& Worker::history() const { return engine_->history.history(); }

}  // namespace hetbench::drtm

#include "systems/drtm/drtm.hpp"

#include <cmath>
#include <thread>

#include <hetbench/txn.hpp>

#include "hardware/htm/support.hpp"
#include "systems/drtm/calvin/sequencer.hpp"
#include "systems/drtm/durability.hpp"
#include "systems/drtm/engine/handshake.hpp"

namespace hetbench::drtm {
namespace {

void validate(const txn::Schema& schema, const Options& options, bool has_memory) {
  const auto require = [](bool holds, std::string_view rule) {
    if (!holds) throw InputError("{}", rule);
  };
  const bool calvin = options.protocol == Protocol::kCalvin;
  require(options.nodes <= txn::kMaxNodes && options.node < options.nodes,
          "there are 1 to 256 nodes, numbered from 0");
  require(options.workers > 0 && options.workers <= kMaxWorkers, "a node has 1 to 1024 workers");
  require(options.depth > 0 && options.depth <= (calvin ? 65536 : 256),
          "the depth is 1 to 256, or with calvin to 65536");
  require(options.lease >= 1e-6 && options.lease <= kLongestLease && options.skew_allowance >= 0,
          "a lease takes 1us to 50ms, and the allowance for skew is not negative");
  require(options.separate_clocks || options.skew == 0, "an injected skew needs separate_clocks");
  require(options.phases.lock != Via::kHybrid && options.phases.validate != Via::kHybrid &&
              options.phases.commit != Via::kHybrid,
          "only reads can be hybrid");
  require(!options.rtm || options.protocol == Protocol::kDrtm, "only drtm uses RTM");
  require(!calvin || !options.chopping, "calvin runs each call whole, so it takes no chopping");
  require(options.write_back == WriteBack::kPlain || (has_memory && !options.rtm),
          "flushing the rows needs persistent memory, and no RTM");
  require(schema.procedures.size() < txn::Call::kNoPrelude, "a schema has at most 254 procedures");
  for (const txn::Procedure& procedure : schema.procedures)
    require(!procedure.pieces.empty() && procedure.pieces.size() < 256,
            "a procedure has 1 to 255 pieces");
  if (options.chopping) txn::require_legal_chopping(schema.procedures);
  if (options.rtm && !options.hooks.emulate_region && !htm::support().runs_regions)
    throw Unavailable("{}", htm::support().reason);
}

Locking locking_for(fabric::Fabric& fabric, const Options& options) {
  const fabric::Atomicity level = fabric.capabilities().atomicity;
  if (options.protocol == Protocol::kCalvin ||
      (options.protocol == Protocol::kOcc && options.phases.lock == Via::kRpc))
    return Locking::kCpu;
  if (level == fabric::Atomicity::kNone)
    throw Unavailable(
        "this fabric has no atomics; use protocol=occ with lock_by=rpc, or protocol=calvin");
  const bool cpu_is_safe =
      level == fabric::Atomicity::kGlobal || options.hooks.flaw == Flaw::kCpuLocksOnAnyAdapter;
  if (options.locking == Locking::kAuto) return cpu_is_safe ? Locking::kCpu : Locking::kLoopback;
  if (options.locking == Locking::kCpu && !cpu_is_safe)
    throw Unavailable(
        "this adapter's atomics do not exclude the CPU's; use locking=loopback or handshake");
  if (options.locking == Locking::kHandshake) require_handshake_works(fabric, options.timeout);
  return options.locking;
}

Options resolved(fabric::Fabric& fabric, const txn::Schema& schema, Options options,
                 bool has_memory) {
  validate(schema, options, has_memory);
  options.locking = locking_for(fabric, options);
  return options;
}

void require_logs(const Durability& durability, const Options& options) {
  if (durability.memory == nullptr || durability.logs.size() != options.workers ||
      options.protocol == Protocol::kCalvin) {
    throw InputError(
        "logging takes persistent memory for the tables, a log for each worker, and drtm or occ");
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

Stats& Stats::operator+=(const Stats& more) {
  for (const auto count :
       {&Stats::attempts, &Stats::aborts, &Stats::fallbacks, &Stats::remote_reads,
        &Stats::leased_reads, &Stats::lapsed_leases, &Stats::blocked_by_lease, &Stats::lookups,
        &Stats::bucket_reads, &Stats::round_trips, &Stats::logged_bytes}) {
    this->*count += more.*count;
  }
  regions += more.regions;
  return *this;
}

Shared::Shared(fabric::Fabric& adapter, const txn::Schema& tables, Options chosen,
               pmem::Memory* memory)
    : fabric(adapter),
      schema(tables),
      options(resolved(adapter, tables, std::move(chosen), memory != nullptr)),
      skew(std::llround(options.skew * 1e6)),
      allowance(options.separate_clocks ? static_cast<std::uint64_t>(options.skew_allowance * 1e6)
                                        : 0),
      store(adapter, tables, options, memory),
      locations(options.nodes > 1 ? options.location_cache : 0) {
  if (options.protocol == Protocol::kCalvin) sequencer = std::make_unique<Sequencer>(*this);
}

Shared::~Shared() = default;

Node::Node(std::unique_ptr<Shared> shared) : shared_(std::move(shared)) {}

Node::~Node() {
  if (!shared_->store.is_open() || shared_->store.memory()->medium().nameless) return;
  try {
    close();
  } catch (const std::exception&) {
    return;  // The tables stay marked as open, which is the safe side.
  }
}

void Node::record_log_epochs() {
  std::uint64_t sum = 0;
  for (const auto& worker : workers_) sum += worker->engine_->log_epoch();
  shared_->store.set_log_epochs(sum);
}

void Node::close() {
  for (const auto& worker : workers_) worker->engine_->close();
  shared_->store.close();
}

std::size_t Node::memory_size(const txn::Schema& schema, const Options& options) {
  return Layout(schema, options).size;
}

std::unique_ptr<Node> Node::create(fabric::Fabric& fabric, const txn::Schema& schema,
                                   const Options& options, const Population& populate,
                                   Durability durability) {
  if (durability.memory != nullptr || !durability.logs.empty()) require_logs(durability, options);
  std::unique_ptr<Node> node(
      new Node(std::make_unique<Shared>(fabric, schema, options, durability.memory)));
  Shared& shared = *node->shared_;
  shared.survives = survival_of(durability, options);
  shared.store.claim(options.overwrite);
  std::vector<std::uint64_t> log_ids;
  for (std::size_t worker = 0; worker < options.workers; ++worker) {
    auto engine = std::make_unique<Engine>(shared, worker);
    if (durability.memory != nullptr)
      log_ids.push_back(engine->create_log(std::move(durability.logs[worker])));
    node->workers_.push_back(std::make_unique<Worker>(std::move(engine)));
  }
  shared.store.populate(populate);
  if (durability.memory == nullptr) return node;
  shared.store.open(provenance_of_new(shared, log_ids));
  node->record_log_epochs();
  return node;
}

std::unique_ptr<Node> Node::recover(fabric::Fabric& fabric, const txn::Schema& schema,
                                    const Options& options, Durability durability) {
  require_logs(durability, options);
  if (options.locks_in_dram)
    throw InputError("a node whose locks were in DRAM cannot be recovered");
  std::unique_ptr<Node> node(
      new Node(std::make_unique<Shared>(fabric, schema, options, durability.memory)));
  Shared& shared = *node->shared_;
  shared.survives = survival_of(durability, options);
  shared.store.open(examine_stored(shared, durability));
  for (std::size_t worker = 0; worker < options.workers; ++worker) {
    auto engine = std::make_unique<Engine>(shared, worker);
    engine->recover_log(std::move(durability.logs[worker]));
    node->workers_.push_back(std::make_unique<Worker>(std::move(engine)));
  }
  node->record_log_epochs();
  // A lock may have been taken over a lease, whose readers rely on it until it ends.
  std::this_thread::sleep_for(std::chrono::duration<double>(kLongestLease) +
                              std::chrono::microseconds(4 * shared.allowance));
  shared.store.rebuild();
  return node;
}

Locking Node::locking() const { return shared_->options.locking; }

pmem::Survives Node::survives() const { return shared_->survives; }

bool Node::may_be_torn() const {
  return shared_->store.provenance().value_or(Provenance()).may_be_torn != 0;
}

void Node::set_skew_allowance(double seconds) {
  shared_->allowance = static_cast<std::uint64_t>(std::ceil(seconds * 1e6));
  shared_->clocks_trusted_until = 0;
}

txn::Inspector Node::inspector() const {
  return [this](TableId id, const std::function<void(const txn::Row&)>& visit) {
    Table& table = shared_->store.table(id);
    std::vector<OrderedIndex::Hit> hits;
    std::vector<Witness> witnesses;
    if (table.ordered) table.ordered->scan(0, UINT64_MAX, SIZE_MAX, hits, witnesses);
    for (const OrderedIndex::Hit& hit : hits)
      visit({hit.key, table.entry(hit.entry).image.value()});
    // A row counts only if the index leads to it.
    for (EntryId entry = 1; table.hash && entry <= table.high_water(); ++entry) {
      Image& image = table.entry(entry).image;
      if (Witness unused;
          version::is_present(image.version) && table.find(image.key, unused) == entry)
        visit({image.key, image.value()});
    }
  };
}

void Node::map_ahead(double times) { shared_->store.map_ahead(times); }

std::size_t Node::locks_held() const {
  std::size_t held = 0;
  for (std::size_t id = 0; id < shared_->store.tables(); ++id) {
    const Table& table = shared_->store.table(static_cast<TableId>(id));
    for (EntryId entry = 1; entry <= table.high_water(); ++entry)
      held += state::is_lock(load(table.state(entry))) || load(table.entry(entry).handshake) != 0
                  ? 1
                  : 0;
  }
  return held;
}

Worker::Worker(std::unique_ptr<Engine> engine) : engine_(std::move(engine)) {}

Worker::~Worker() = default;

fabric::Address Worker::address(std::size_t node) const { return engine_->network().address(node); }

void Worker::connect(std::size_t node, const fabric::Address& address, const std::string& name) {
  engine_->network().connect(node, address, name);
}

void Worker::disconnect(std::size_t node) {
  engine_->network().disconnect(node, "it was disconnected");
}

const std::string& Worker::trouble_with(std::size_t node) const {
  return engine_->network().trouble(node);
}

void Worker::start(const txn::Call& call, std::uint64_t tag, std::optional<std::size_t> home) {
  engine_->start(call, tag, home.value_or(engine_->options().node));
}

std::span<const Result> Worker::poll() { return engine_->poll(); }

Result Worker::run(const txn::Call& call, std::optional<std::size_t> home) {
  if (room() != engine_->options().depth)
    throw Error("a worker has calls in flight, or is recovering; poll() first");
  start(call, 0, home);
  std::span<const Result> results;
  // The call has its own limit, which names what it waits for.
  Waiter(Deadline::after(HUGE_VAL), "", "").until([&] { return !(results = poll()).empty(); });
  return results.front();
}

std::size_t Worker::room() const { return engine_->room(); }

bool Worker::is_idle() const { return engine_->is_idle(); }

Skew Worker::measure_skew() { return engine_->measure_skew(); }

Stats Worker::take_stats() { return std::exchange(engine_->stats, {}); }

const txn::History& Worker::history() const { return engine_->history; }

}  // namespace hetbench::drtm

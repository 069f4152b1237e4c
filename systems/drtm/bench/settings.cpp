#include "systems/drtm/bench/settings.hpp"

#include <hetbench/drtm.hpp>
#include <hetbench/setup.hpp>

#include "sdk/ddio_setup.hpp"
#include "sdk/htm_setup.hpp"
#include "systems/drtm/engine/scheduler.hpp"
#include "systems/drtm/protocols/definition.hpp"
#include "workloads/txn/benchmark.hpp"

namespace hetbench::drtm::bench {
namespace {

/// Declares how one phase of occ reaches other nodes. Only reads can be hybrid.
constexpr param::Choice<Via> phase_by(std::string_view name, Via fallback, std::string_view help) {
  return {.name = name,
          .fallback = kViaNames.at(static_cast<std::size_t>(fallback)),
          .words = {std::span(kViaNames).first(fallback == Via::kHybrid ? 3 : 2)},
          .help = help};
}

constexpr param::Flag kChopping{
    .name = "chopping",
    .fallback = "false",
    .help = "Runs each piece of a procedure as a transaction of its own"};
constexpr param::Choice<Locking> kLocking{
    .name = "locking",
    .fallback = "auto",
    .words = kLockingNames,
    .help = "How a node locks its own rows; auto is cpu where the adapter allows, else loopback"};
constexpr param::Flag kLeases{
    .name = "leases",
    .fallback = "true",
    .help = "Whether drtm leases the rows of its remote read set, or locks them"};
constexpr param::Time kLease{.name = "lease",
                             .min = 1e-6,
                             .max = kLongestLease,
                             .help = "The first length of a lease; it doubles while leases lapse"};
constexpr param::Time kSkew{.name = "skew",
                            .fallback = "0",
                            .max = 10,
                            .help = "Time added to the clock of every second rank"};
constexpr param::TimeOrWord kSkewAllowance{.name = "skew_allowance",
                                           .fallback = "auto",
                                           .max = 10,
                                           .help =
                                               "Clocks may differ by twice this; auto is 0 with "
                                               "one clock, else what is measured plus 100us"};
constexpr auto kReadBy = phase_by(
    "read_by", Phases{}.read, "How occ reads; hybrid is one-sided where the row's place is cached");
constexpr auto kLockBy = phase_by("lock_by", Phases{}.lock, "How occ locks");
constexpr auto kValidateBy = phase_by("validate_by", Phases{}.validate, "How occ validates");
constexpr auto kCommitBy = phase_by("commit_by", Phases{}.commit, "How occ writes back");
constexpr param::Time kEpoch{
    .name = "epoch", .max = 1, .help = "The longest that calvin holds a batch open"};
constexpr param::Flag kLogging{.name = "logging",
                               .fallback = "false",
                               .phase = Phase::kSetup,
                               .help = "Keeps the tables and a log for each thread at `path`"};
constexpr param::CountOrWord kReplicas{
    .name = "replicas",
    .fallback = "auto",
    .max = 15,
    .help = "Other ranks that have each log, or 0 for a local one; auto is up to 2 for occ"};
constexpr param::Choice<Hints> kHints{
    .name = "hints",
    .fallback = "auto",
    .words = {"auto", "none", "configuration", "structure", "chained"},
    .help = "The last step of the hints for NVM that occ applies when it logs"};

/// Gives a parameter the default that the library has.
Parameter defaulting_to(double value, Parameter parameter) {
  parameter.fallback = parameter.format(value);
  return parameter;
}

std::size_t cache_bytes_of(const Params& params) {
  if (const auto bytes = params[kLocationCache]) return *bytes;
  const std::string& word = params.text(kLocationCache.name);
  return word == "true" || word == "on" ? 32 * kMiB : 0;
}

}  // namespace

std::vector<Parameter> node_parameters() {
  return with_ddio_parameters(
      with_pmem_parameters({kDepth, kLocationCache, param::kHtm, kChopping, kLocking, kLeases,
                            defaulting_to(Options{}.lease, kLease), kSkew, kSkewAllowance, kReadBy,
                            kLockBy, kValidateBy, kCommitBy, defaulting_to(Options{}.epoch, kEpoch),
                            kLogging, kReplicas, param::kFlush, kHints}));
}

Params with_defaults(const Params& params) {
  Params whole;
  for (const Parameter& parameter : node_parameters())
    whole.set(parameter.name, parameter.parse(parameter.fallback).front());
  for (const auto& [name, value] : params) whole.set(name, value);
  return whole;
}

void reconcile(Protocol protocol, Params& params) {
  // Without these resets, a sweep of one protocol's setting would repeat the cases of the others.
  static const Params defaults = with_defaults({});
  const auto reset = [&](const auto&... handles) {
    (params.set(handles.name, *defaults.find(handles.name)), ...);
  };
  if (protocol != Protocol::kDrtm) reset(kLeases, kLease, kSkew, kSkewAllowance);
  if (protocol != Protocol::kOcc) reset(kReadBy, kLockBy, kValidateBy, kCommitBy);
  if (protocol != Protocol::kCalvin) reset(kEpoch);
  if (protocol == Protocol::kCalvin) reset(kLocking, kLocationCache);
  if (params[kLogging]) {
    validate_pmem_parameters(params);
  } else {
    reset(kReplicas, param::kFlush);
  }

  const Settings settings(protocol, params);
  settings.validate();
  if (protocol != Protocol::kDrtm && params[param::kHtm] == "rtm")
    throw InputError("only drtm uses RTM");
  if (settings.hints != Hints::kAuto && (protocol != Protocol::kOcc || settings.replicas == 0 ||
                                         params[param::kFlush] != durable::Flush::kAuto)) {
    throw InputError("hints need protocol=occ, logging=true, two ranks and flush=auto");
  }
}

Settings::Settings(Protocol protocol, const Params& params)
    : options{.nodes = params[txn::kRanks],
              .workers = params[param::kThreads],
              .depth =
                  params[kDepth].value_or(protocol == Protocol::kCalvin ? 64 : Options{}.depth),
              .protocol = protocol,
              .locking = params[kLocking],
              .phases = {params[kReadBy], params[kLockBy], params[kValidateBy], params[kCommitBy]},
              .chopping = params[kChopping],
              .leases = params[kLeases],
              .lease = params[kLease],
              .location_cache = cache_bytes_of(params),
              .epoch = params[kEpoch],
              .overwrite = true},
      logging(params[kLogging]),
      replicas(params[kReplicas].value_or(
          logging && protocol == Protocol::kOcc ? std::min<std::size_t>(options.nodes - 1, 2) : 0)),
      hints(params[kHints]),
      flush(params[param::kFlush]),
      skew(params[kSkew]),
      skew_allowance(params[kSkewAllowance]),
      endpoint_memory(endpoint_cost(params).memory) {
  if (hints == Hints::kAuto) return;
  flush = hints == Hints::kChained ? durable::Flush::kReadBatched : durable::Flush::kRead;
  options.write_back = hints >= Hints::kStructure ? WriteBack::kStreamed : WriteBack::kFlushed;
  options.locks_in_dram = hints >= Hints::kStructure;
}

void Settings::validate() const {
  if (options.protocol == Protocol::kCalvin && options.chopping)
    throw InputError("calvin runs each call whole, so it takes no chopping");
  if (options.protocol != Protocol::kCalvin && options.depth > 256)
    throw InputError("only calvin takes a depth above 256");
  if (replicas >= options.nodes) throw InputError("replicas must be fewer than ranks");
}

std::size_t Settings::tables_size(const txn::Schema& schema) const {
  return round_up(Node::memory_size(schema, options), kHugePage);
}

txn::NodeDemand Settings::demand(const txn::Schema& schema) const {
  // The room for inserts takes memory only as it is used, but a fast CPU may use all of it.
  constexpr std::size_t kTreeBytesPerRow = 13;
  const Layout layout(schema, options, definition_of(options).checksums);
  std::size_t tables = logging ? pool_size(schema) : 0;
  if (!logging || options.protocol == Protocol::kCalvin) tables += round_up(layout.size, kHugePage);
  for (const TableLayout& table : layout.tables)
    tables += table.hashed ? 0 : round_up(table.capacity * kTreeBytesPerRow, kHugePage);
  const std::size_t arenas =
      (std::min<std::size_t>(options.depth, 256) + Scheduler::kExtraSlots) * Context::kArenaSize;
  const std::size_t link =
      std::max<std::size_t>(3 * endpoint_memory, Network::memory_per_peer(layout, options.nodes));
  const std::size_t worker = round_up(arenas, kHugePage) + options.nodes * link;
  return {.memory = tables + round_up(options.location_cache, kHugePage) + options.workers * worker,
          .extra_seconds = static_cast<double>(tables) / 7e8};
}

}  // namespace hetbench::drtm::bench

#include "systems/drtm/bench/settings.hpp"

#include <hetbench/connect.hpp>

#include "core/names.hpp"
#include "hardware/topology/topology.hpp"
#include "sdk/ddio_setup.hpp"
#include "sdk/htm_setup.hpp"
#include "sdk/pmem_setup.hpp"
#include "systems/drtm/drtm.hpp"
#include "systems/drtm/store/store.hpp"

namespace hetbench::drtm::bench {
namespace {

Parameter choice(const char* name, const char* fallback, std::span<const std::string_view> words,
                 const char* help, Phase phase = Phase::kMeasurement) {
  return {.name = name,
          .type = ParameterType::kChoice,
          .fallback = fallback,
          .words = {words.begin(), words.end()},
          .phase = phase,
          .help = help};
}

Parameter flag(const char* name, const char* fallback, const char* help,
               Phase phase = Phase::kMeasurement) {
  return {.name = name,
          .type = ParameterType::kFlag,
          .fallback = fallback,
          .phase = phase,
          .help = help};
}

std::size_t cache_bytes_of(const Params& params) {
  if (const auto bytes = params.optional_count("location_cache")) return *bytes;
  return params.text("location_cache") == "true" || params.text("location_cache") == "on"
             ? 32 * kMiB
             : 0;
}

/// So that a sweep of one protocol's setting does not repeat the cases of the others.
void reset_unused(Params& params) {
  const std::string protocol = params.text("protocol");
  const Params defaults = with_defaults({});
  const auto reset = [&](std::initializer_list<const char*> names) {
    for (const char* name : names) params.set(name, *defaults.find(name));
  };
  if (protocol != "drtm") reset({"leases", "lease", "skew", "skew_allowance"});
  if (protocol != "occ") reset({"read_by", "lock_by", "validate_by", "commit_by"});
  if (protocol != "calvin") reset({"epoch"});
  if (protocol == "calvin") reset({"locking", "location_cache"});
  if (!params.flag("logging")) reset({"replicas", "flush"});
}

}  // namespace

std::vector<Parameter> protocol_parameters() {
  const std::span<const std::string_view> two_ways = std::span(kViaNames).first(2);
  return with_ddio_parameters(with_pmem_parameters({
      choice("protocol", "drtm", kProtocolNames,
             "occ is after DrTM+H, and calvin after Calvin; both are our own", Phase::kSetup),
      htm_parameter(),
      flag(
          "history", "false",
          "Records the versions read and written, and checks them for cycles; this slows the case"),
      flag("chopping", "false", "Runs each piece of a procedure as a transaction of its own"),
      choice("locking", "auto", kLockingNames,
             "How a node locks its own rows; auto is cpu where the adapter allows, else loopback"),
      flag("leases", "true",
           "Whether drtm leases the remote rows that it only reads, or locks them"),
      {.name = "lease",
       .type = ParameterType::kTime,
       .fallback = "400us",
       .min = 1e-6,
       .max = kLongestLease,
       .help = "Its length at first; it doubles while leases lapse"},
      {.name = "skew",
       .type = ParameterType::kTime,
       .fallback = "0",
       .max = 10,
       .help = "Added to the clock of every other rank"},
      {.name = "skew_allowance",
       .type = ParameterType::kTime,
       .fallback = "auto",
       .max = 10,
       .words = {"auto"},
       .help = "Clocks may differ by twice this; auto is 0 with one clock, else what is measured "
               "plus 100us"},
      choice("read_by", "hybrid", kViaNames,
             "How occ reads; hybrid is one-sided where the row's place is cached"),
      choice("lock_by", "one_sided", two_ways, "How occ locks"),
      choice("validate_by", "one_sided", two_ways, "How occ validates"),
      choice("commit_by", "one_sided", two_ways, "How occ writes back"),
      {.name = "epoch",
       .type = ParameterType::kTime,
       .fallback = "10ms",
       .max = 1,
       .help = "The longest that calvin holds a batch open"},
      flag("logging", "false", "Keeps the tables and a log for each thread at `path`",
           Phase::kSetup),
      {.name = "replicas",
       .fallback = "auto",
       .max = 15,
       .words = {"auto"},
       .help = "Other ranks that have each log, or 0 for a local one; auto is up to 2 for occ"},
      remote_flush_parameter(),
      choice("hints", "auto", kHintNames,
             "For occ with logging: the hints for NVM, up to this step"),
  }));
}

Params with_defaults(const Params& params) {
  Params whole = params;
  for (const Parameter& parameter : protocol_parameters()) {
    if (whole.find(parameter.name) == nullptr)
      whole.set(parameter.name, parameter.parse(parameter.fallback).front());
  }
  if (whole.find("location_cache") == nullptr) whole.set("location_cache", std::string("true"));
  return whole;
}

Settings::Settings(const Params& params)
    : options{.nodes = params.count("ranks"),
              .workers = params.count("threads"),
              .protocol = enum_named<Protocol>(kProtocolNames, params.text("protocol")),
              .locking = enum_named<Locking>(kLockingNames, params.text("locking")),
              .phases = {enum_named<Via>(kViaNames, params.text("read_by")),
                         enum_named<Via>(kViaNames, params.text("lock_by")),
                         enum_named<Via>(kViaNames, params.text("validate_by")),
                         enum_named<Via>(kViaNames, params.text("commit_by"))},
              .chopping = params.flag("chopping"),
              .leases = params.flag("leases"),
              .lease = params.number("lease"),
              .location_cache = cache_bytes_of(params),
              .epoch = params.number("epoch"),
              .history = params.flag("history"),
              .overwrite = true},
      logging(params.flag("logging")),
      replicas(params.optional_count("replicas")
                   .value_or(logging && options.protocol == Protocol::kOcc
                                 ? std::min<std::size_t>(options.nodes - 1, 2)
                                 : 0)),
      hints(enum_named<Hints>(kHintNames, params.text("hints"))),
      flush(remote_flush_of(params)) {
  options.depth =
      params.optional_count("depth").value_or(options.protocol == Protocol::kCalvin ? 64 : 8);
  if (hints == Hints::kAuto) return;
  flush = hints == Hints::kChained ? durable::Flush::kReadBatched : durable::Flush::kRead;
  options.write_back = hints >= Hints::kStructure ? WriteBack::kStreamed : WriteBack::kFlushed;
  options.locks_in_dram = hints >= Hints::kStructure;
}

std::size_t Settings::tables_size(const txn::Schema& schema) const {
  return round_up(Node::memory_size(schema, options), kHugePage);
}

std::optional<std::string> reconcile(Params& params) {
  validate_fabric_parameters(params);
  if (params.find("protocol") != nullptr) reset_unused(params);
  const Params whole = with_defaults(params);
  const Settings settings(whole);
  const Protocol protocol = settings.options.protocol;
  if (settings.logging) validate_pmem_parameters(whole);
  if (protocol == Protocol::kCalvin && (settings.logging || settings.options.chopping))
    throw InputError("calvin has neither logging nor chopping");
  if (protocol != Protocol::kCalvin && settings.options.depth > 256)
    throw InputError("only calvin takes a depth above 256");
  if (protocol != Protocol::kDrtm && whole.text("htm") == "rtm")
    throw InputError("only drtm uses RTM");
  if (settings.replicas >= settings.options.nodes)
    throw InputError("replicas must be fewer than ranks");
  if (settings.hints != Hints::kAuto &&
      (protocol != Protocol::kOcc || settings.replicas == 0 || whole.text("flush") != "auto")) {
    throw InputError("hints need protocol=occ, logging=true, two ranks and flush=auto");
  }
  if (params.text("fit") == "no") return std::nullopt;
  static const std::size_t cores = discover_topology().allowed.size();
  const bool shared = params.text("fit") == "host";
  const auto limit = [&](const char* name, std::size_t most) {
    params.set(name, static_cast<std::int64_t>(std::min(params.count(name), most)));
  };
  if (shared) limit("ranks", std::max<std::size_t>(cores, 2));
  limit("threads", std::max<std::size_t>(shared ? cores / params.count("ranks") : cores, 1));
  return fmt::format("ranks and threads are fitted to {} with {} cores",
                     shared ? "this host, for all ranks," : "one host for each rank, like this one",
                     cores);
}

Demand demand(const Params& params, const txn::Workload& workload) {
  const Settings settings(with_defaults(params));
  const Options& options = settings.options;
  // Without logging, the room for inserts takes memory only as it is used, and is generous.
  const Layout layout(workload.schema, options);
  const std::size_t tables = settings.logging
                                 ? settings.pool_size(workload.schema)
                                 : layout.shared_size + (layout.size - layout.shared_size) * 2 / 3;
  const bool on_ofi = params.text("fabric") == "ofi" || params.text("provider") != "auto";
  const std::size_t worker = (std::min<std::size_t>(options.depth, 256) + 3) * 192 * kKiB +
                             options.nodes * (on_ofi ? 120 : 4) * kMiB;
  // Every rank is sent all histories, at some ten million rows a second for each thread.
  const double history = options.history
                             ? 8e8 * static_cast<double>(options.nodes * options.workers) *
                                   (params.number("warmup") + params.number("duration"))
                             : 0;
  Demand demand{.extra_seconds = static_cast<double>(tables) / 7e8 + history / 2e8 +
                                 200 * modelled_seconds(params, kKiB)};
  demand.ranks.assign(options.nodes, {"node", options.workers, true,
                                      tables + options.location_cache + options.workers * worker +
                                          static_cast<std::size_t>(history)});
  return demand;
}

}  // namespace hetbench::drtm::bench

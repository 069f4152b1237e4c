#include "runtime/rank/fabric_setup.hpp"

#include <algorithm>
#include <cstdlib>

#include "core/names.hpp"
#include "core/pattern.hpp"
#include "hardware/fabric/agreement.hpp"
#include "hardware/topology/placement.hpp"
#include "runtime/rank/paging_setup.hpp"

namespace hetbench {
namespace {

bool spans_hosts(const Rank& rank) {
  return std::ranges::any_of(rank.hosts, [&](const auto& host) { return host != rank.hosts[0]; });
}

/// Collective.
std::vector<fabric::Reach> survey_ranks(Rank& rank, const fabric::Options& options) {
  const fabric::Reach own = fabric::survey(options);
  const std::array<std::string, 3> fields = {own.verbs ? "verbs" : "", own.provider, own.obstacle};
  std::vector<fabric::Reach> ranks;
  for (const std::vector<std::string>& theirs : rank.group.all_gather_lists(fields)) {
    ranks.push_back(
        {rank.hosts.at(ranks.size()), !theirs.at(0).empty(), theirs.at(1), theirs.at(2)});
  }
  return ranks;
}

void note_conditions(Rank& rank, const fabric::Fabric& fabric) {
  const fabric::Identity& identity = fabric.identity();
  std::set<std::string>& notes = rank.conditions.notes;
  if (!fabric.capabilities().passive_target) {
    notes.insert(fmt::format(
        "{} needs its target to poll: the target's CPU takes part in one-sided requests.",
        identity.provider));
  }
  if (identity.backend == "verbs" && identity.adapter.starts_with("hfi1")) {
    notes.insert(
        "On Omni-Path the kernel emulates verbs; for the adapter's own figures set provider=opx.");
  }
  if (identity.provider == "efa" && std::getenv("FI_EFA_USE_DEVICE_RDMA") == nullptr) {
    notes.insert(
        "EFA may emulate reads and writes with messages; where the device has them, set "
        "FI_EFA_USE_DEVICE_RDMA=1.");
  }
  if (identity.backend == "shm" && identity.fidelity == Fidelity::kSoftware) {
    notes.insert("shm copies between processes with the CPU: these are not a network's figures.");
  }
  if (identity.fidelity == Fidelity::kHardware && rank.hosts.size() > 1 && !spans_hosts(rank)) {
    notes.insert("All ranks are on one host: traffic through one port never reaches the cable.");
  }
  if (identity.numa && *identity.numa != current_node()) {
    notes.insert(fmt::format("{} is on NUMA node {}, and a rank that uses it is not.",
                             identity.adapter, *identity.numa));
  }
}

}  // namespace

std::vector<Parameter> with_fabric_parameters(std::vector<Parameter> own) {
  std::vector<Parameter> shared = {
      {.name = "fabric",
       .type = ParameterType::kChoice,
       .fallback = "auto",
       .words = {"auto", "shm", "verbs", "ofi", "hostile"},
       .help =
           "auto is hardware, else shm on one host and TCP across hosts; hostile is for testing"},
      {.name = "provider",
       .type = ParameterType::kText,
       .fallback = "auto",
       .help = "The libfabric provider of fabric=ofi, such as cxi, efa, opx, verbs or tcp"},
      {.name = "adapter",
       .type = ParameterType::kText,
       .fallback = "auto",
       .help = "NAME[:PORT[:GID]] or all; A+B gives a rank both, A/B gives each role its own"},
      {.name = "traffic_class",
       .fallback = "0",
       .max = 255,
       .help = "RoCE traffic class: four times the DSCP value, plus the ECN bits"},
      {.name = "service_level", .fallback = "0", .max = 15, .help = "InfiniBand service level"},
      {.name = "pkey_index",
       .fallback = "0",
       .max = 65535,
       .help = "InfiniBand partition, by its place in the port's table"},
      {.name = "link_latency",
       .type = ParameterType::kTime,
       .fallback = "0",
       .max = 1,
       .help = "One-way delay of a link modelled over shm"},
      {.name = "link_bandwidth",
       .type = ParameterType::kRate,
       .fallback = "0",
       .max = 1e13,
       .help = "Bandwidth of that link in each direction; 0 is no limit"},
  };
  for (Parameter& parameter : shared) {
    parameter.phase = Phase::kSetup;
    own.push_back(std::move(parameter));
  }
  return own;
}

fabric::Options fabric_options(const Params& params, std::size_t role) {
  const std::vector<std::string> adapters = split(params.text("adapter"), '/');
  fabric::Options options{.backend = params.text("fabric"),
                          .adapter = adapters[role % adapters.size()],
                          .traffic_class = static_cast<std::uint8_t>(params.count("traffic_class")),
                          .service_level = static_cast<std::uint8_t>(params.count("service_level")),
                          .pkey_index = static_cast<std::uint16_t>(params.count("pkey_index")),
                          .provider = params.text("provider"),
                          .link_latency = params.number("link_latency"),
                          .link_bandwidth = params.number("link_bandwidth"),
                          .seed = params.count("seed")};
  fabric::validate(options);
  return options;
}

void validate_fabric_parameters(const Params& params) {
  const std::size_t turns = split(params.text("adapter"), '/').size();
  for (std::size_t role = 0; role < turns; ++role) fabric_options(params, role);
}

double modelled_seconds(const Params& params, std::size_t bytes) {
  const double bandwidth = params.number("link_bandwidth");
  return 2 * params.number("link_latency") +
         (bandwidth > 0 ? static_cast<double>(bytes) / bandwidth : 0);
}

Fabrics open_fabrics(Rank& rank, const Params& params) {
  fabric::Options options = fabric_options(params, rank.role);
  options.seed = mix(options.seed, rank.index());
  options.gpu = rank.gpu_to_reach;
  if (rank.alter_fabric) rank.alter_fabric(options);
  if (spans_hosts(rank)) {
    std::vector<fabric::Reach> ranks;
    if (fabric::leaves_choice(options)) ranks = survey_ranks(rank, options);
    options = fabric::agree_across_hosts(options, ranks);
  }
  Fabrics fabrics = fabric::open_all(options);
  std::vector<std::string> adapters;
  for (const auto& opened : fabrics) {
    const fabric::Identity& identity = opened->identity();
    rank.use_backend("fabric", identity.backend, identity.fidelity);
    if (!identity.provider.empty()) {
      rank.use_backend("provider", split(identity.provider, ';').front(), identity.fidelity);
    }
    note_conditions(rank, *opened);
    record_on_demand_paging(rank, *opened);
    adapters.push_back(identity.adapter);
  }
  rank.conditions.adapter = join(adapters, "+");
  return fabrics;
}

std::unique_ptr<fabric::Fabric> open_fabric(Rank& rank, const Params& params) {
  Fabrics fabrics = open_fabrics(rank, params);
  if (fabrics.size() > 1) {
    throw Unavailable("this benchmark uses one adapter, not {}; sweep them with adapter=A,B",
                      rank.conditions.adapter);
  }
  return std::move(fabrics.front());
}

std::vector<fabric::RemoteRegion> connect_to_peer(Rank& rank, std::size_t peer,
                                                  std::span<fabric::Endpoint* const> endpoints,
                                                  std::span<const fabric::RemoteRegion> regions) {
  std::vector<std::string> offers;
  for (std::size_t i = 0; i < endpoints.size(); ++i) {
    offers.emplace_back(reinterpret_cast<const char*>(&regions[i]), sizeof regions[i]);
    offers.push_back(endpoints[i]->address());
  }
  const std::vector<std::string> theirs = rank.group.all_gather_lists(offers).at(peer);
  std::vector<fabric::RemoteRegion> remote(endpoints.size());
  for (std::size_t i = 0; i < endpoints.size(); ++i) {
    std::memcpy(&remote[i], theirs.at(2 * i).data(), sizeof remote[i]);
    endpoints[i]->connect(theirs.at(2 * i + 1), rank.name_of(peer));
  }
  rank.group.barrier();
  return remote;
}

}  // namespace hetbench

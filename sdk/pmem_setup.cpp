#include <filesystem>

#include <hetbench/setup.hpp>

#include "hardware/pmem/survey.hpp"
#include "hardware/topology/affinity.hpp"

namespace hetbench {
namespace {

/// Finds a DAX file system that may be written, on this NUMA node if possible. A DAX device is
/// never taken unasked, since it has no room for a scratch file.
std::string nearest_dax_directory() {
  std::string found;
  for (const pmem::Place& place : pmem::find_places()) {
    if (place.medium.kind != pmem::Kind::kFileDax || !place.writable) continue;
    if (place.medium.numa == current_node()) return place.path;
    if (found.empty()) found = place.path;
  }
  return found;
}

}  // namespace

std::vector<Parameter> with_pmem_parameters(std::vector<Parameter> own) {
  own.insert(own.end(), {param::kPath, param::kOverwrite, param::kMedia});
  return own;
}

void validate_pmem_parameters(const Params& params) {
  const std::string path = params[param::kPath];
  std::error_code error;
  const auto status = std::filesystem::status(path, error);
  if (path == "auto" || path == "dram" || !exists(status) || is_directory(status) ||
      params[param::kOverwrite])
    return;
  throw InputError(
      "{} exists, and its content would be lost; name a directory, or set overwrite=true", path);
}

void name_medium(Rank& rank, const Params& params, const pmem::Medium& medium) {
  rank.use_backend("pmem", std::string(to_string(medium.kind)), medium.fidelity());
  if (medium.optane && medium.fidelity() == Fidelity::kHardware) {
    rank.use_backend("media", "optane", Fidelity::kHardware);
  } else if (params[param::kMedia] == "optane") {
    throw Unavailable("the pool is not on Optane; set path to its DAX device or file system");
  }
  rank.conditions.notes.insert(medium.describe());
}

std::unique_ptr<pmem::Pool> open_pool(Rank& rank, const Params& params, std::size_t size,
                                      std::size_t first_holder) {
  pmem::PoolOptions options{.path = params[param::kPath],
                            .size = size,
                            .overwrite = params[param::kOverwrite],
                            .as_if_named = true};
  if (options.path == "auto") {
    options.path = nearest_dax_directory();
  } else if (options.path == "dram") {
    options.path.clear();
  } else if (std::error_code error; !std::filesystem::exists(options.path, error)) {
    throw Unavailable("{} has no {}; name a directory there, or leave path at auto",
                      rank.hosts.at(rank.index()), options.path);
  }
  for (std::size_t other = first_holder; other < rank.index(); ++other) {
    if (rank.shares_host_with(other)) ++options.slot;
  }
  std::unique_ptr<pmem::Pool> pool = pmem::Pool::create(options);
  const pmem::Medium& medium = pool->medium();
  name_medium(rank, params, medium);
  if (medium.nameless) {
    rank.conditions.notes.insert(
        "The pool is a nameless scratch file, which keeps nothing after the case. What is said to "
        "survive is what the same flushes would give a named file on this medium.");
  }
  if (medium.numa && *medium.numa != current_node()) {
    rank.conditions.notes.insert(fmt::format(
        "{} is on NUMA node {}, and a rank that uses it is not.", pool->name(), *medium.numa));
  }
  return pool;
}

Metric durable_metric() {
  return {"durable", Unit::kOne, Better::kNeither, Combine::kMean,
          "1 if the timed flushes make a write survive power loss on this medium, else 0"};
}

void mark_durability(Outcome& outcome, pmem::Survives survives) {
  const bool durable = survives == pmem::Survives::kPowerLoss;
  outcome.metrics["durable"] = durable ? 1 : 0;
  outcome.details["survives"] = to_string(survives);
  if (durable) return;
  outcome.notes.insert(
      survives == pmem::Survives::kNothing
          ? "Not durable: where nothing is flushed, an acknowledged write may be lost in any crash."
          : fmt::format("Not durable: an acknowledged write survives {}, and not power loss.",
                        to_string(survives)));
}

}  // namespace hetbench

#include "sdk/pmem_setup.hpp"

#include <filesystem>

#include "core/names.hpp"
#include "hardware/topology/affinity.hpp"

namespace hetbench {
namespace {

/// A DAX file system where one may be written, and then the nearest. A DAX device is never taken
/// unasked, since it has no room for a scratch file.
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
  own.push_back({.name = "path",
                 .type = ParameterType::kPath,
                 .fallback = "auto",
                 .words = {"auto", "dram"},
                 .phase = Phase::kSetup,
                 .help = "A directory for a scratch file, a file or a DAX device; auto is a DAX "
                         "file system, else dram",
                 .written = true});
  own.push_back({.name = "overwrite",
                 .type = ParameterType::kFlag,
                 .fallback = "false",
                 .phase = Phase::kSetup,
                 .help = "Permits destroying the content of the file or DAX device at `path`"});
  own.push_back({.name = "media",
                 .type = ParameterType::kChoice,
                 .fallback = "auto",
                 .words = {"auto", "optane"},
                 .phase = Phase::kSetup,
                 .help = "optane skips the case on any other memory"});
  return own;
}

void validate_pmem_parameters(const Params& params) {
  const std::string& path = params.text("path");
  std::error_code error;
  const auto status = std::filesystem::status(path, error);
  if (path == "auto" || path == "dram" || !exists(status) || is_directory(status) ||
      params.flag("overwrite"))
    return;
  throw InputError(
      "{} exists, and its content would be lost; name a directory, or set overwrite=true", path);
}

void name_medium(Rank& rank, const Params& params, const pmem::Medium& medium) {
  rank.use_backend("pmem", std::string(to_string(medium.kind)), medium.fidelity());
  if (medium.optane && medium.fidelity() == Fidelity::kHardware) {
    rank.use_backend("media", "optane", Fidelity::kHardware);
  } else if (params.text("media") == "optane") {
    throw Unavailable("the pool is not on Optane; set path to its DAX device or file system");
  }
  rank.conditions.notes.insert(medium.describe());
}

std::unique_ptr<pmem::Pool> open_pool(Rank& rank, const Params& params, std::size_t size,
                                      std::size_t first_holder) {
  pmem::PoolOptions options{.path = params.text("path"),
                            .size = size,
                            .overwrite = params.flag("overwrite"),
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

Parameter remote_flush_parameter() {
  return {
      .name = "flush",
      .type = ParameterType::kChoice,
      .fallback = "auto",
      .words = {durable::kFlushNames.begin(), durable::kFlushNames.end()},
      .help =
          "How a remote write is made durable; auto is the cheapest that is safe on the target"};
}

durable::Flush remote_flush_of(const Params& params) {
  return enum_named<durable::Flush>(durable::kFlushNames, params.text("flush"));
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

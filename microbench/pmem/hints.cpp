#include "microbench/pmem/hints.hpp"

#include <algorithm>

#include <hetbench/error.hpp>
#include <hetbench/setup.hpp>

#include "core/names.hpp"
#include "microbench/pmem/remote_parameters.hpp"
#include "sdk/ddio_setup.hpp"

namespace hetbench::microbench {
namespace {

const Hint* hint_of(const Params& params) {
  const std::string word = params[kHint];
  const auto found = std::ranges::find_if(
      hints(), [&](const Hint& hint) { return hint.name == word || hint.alias == word; });
  return found == hints().end() ? nullptr : &*found;
}

Value unset_value(const std::string& knob) { return knob == param::kDdio.name ? "keep" : "auto"; }

void fill_unset(Params& params, const Params& values) {
  for (const auto& [knob, value] : values) {
    if (*params.find(knob) == unset_value(knob)) params.set(knob, value);
  }
}

}  // namespace

// Where a hint is about the write itself, the load has flush=none: a flush would add reads of the
// medium, or evict in order what DDIO evicts at random, and so hide the effect.
const std::vector<Hint>& hints() {
  static const std::vector<Hint> all = {
      {.name = "socket",
       .alias = "h1",
       .change = "keep the pool on the socket of the adapter and the handlers",
       .needs = "persistent memory on a second socket",
       .load = {{"size", 2048}, {"flush", "none"}},
       .ignored = {{"socket", "far"}},
       .followed = {{"socket", "near"}}},
      {.name = "writers",
       .alias = "h2",
       .change = "let no more than two threads write to a module",
       .needs = "modules whose interleaving is known, as a DAX device",
       .load = {{"size", 256}, {"threads", 8}},
       .ignored = {{"side", "two"}, {"module", "one"}, {"server_threads", "auto"}},
       .followed = {{"side", "two"}, {"module", "one"}, {"server_threads", 2}}},
      {.name = "ddio",
       .alias = "h3",
       .change = "turn DDIO off for one-sided writes",
       .needs = "a Xeon whose DDIO can be switched, by root with switch_ddio=true",
       .load = {{"size", 4096}, {"flush", "none"}},
       .ignored = {{"side", "one"}, {"ddio", "on"}},
       .followed = {{"side", "one"}, {"ddio", "off"}}},
      {.name = "streaming",
       .alias = "h4",
       .change = "copy large writes with non-temporal stores",
       .load = {{"size", 4096}},
       .ignored = {{"side", "two"}, {"store", "cached"}},
       .followed = {{"side", "two"}, {"store", "streaming"}}},
      {.name = "xpline",
       .alias = "h5",
       .change = "align and pad large writes to 256 bytes",
       .load = {{"size", 512}, {"flush", "none"}},
       .ignored = {{"align", 64}, {"pad", 64}, {"offset", 64}},
       .followed = {{"align", 256}, {"pad", 256}, {"offset", 0}}},
      {.name = "pcie_word",
       .alias = "h6",
       .change = "align and pad small one-sided writes to 64 bytes",
       .load = {{"size", 40}, {"flush", "none"}},
       .ignored = {{"side", "one"}, {"align", 1}, {"pad", 1}, {"offset", 8}},
       .followed = {{"side", "one"}, {"align", 64}, {"pad", 64}, {"offset", 0}}},
      {.name = "cache_line",
       .alias = "h7",
       .change = "make small two-sided writes whole cache lines, with non-temporal stores",
       .load = {{"size", 40}},
       .ignored = {{"side", "two"}, {"store", "cached"}, {"align", 1}, {"pad", 1}, {"offset", 8}},
       .followed =
           {{"side", "two"}, {"store", "streaming"}, {"align", 64}, {"pad", 64}, {"offset", 0}}},
      {.name = "atomics",
       .alias = "h8",
       .change = "keep the words of atomics in DRAM",
       .load = {{"size", 64}, {"flush", "none"}},
       .ignored = {{"atomics", "pool"}},
       .followed = {{"atomics", "dram"}}},
      {.name = "doorbell",
       .alias = "h9",
       .change = "post a write and its flushing read together",
       .load = {{"size", 64}, {"depth", 1}},
       .ignored = {{"side", "one"}, {"flush", "read"}},
       .followed = {{"side", "one"}, {"flush", "read_batched"}}},
  };
  return all;
}

std::optional<std::string> reconcile_hint(Params& params) {
  std::vector<std::string> released;
  const Hint* hint = hint_of(params);
  if (hint == nullptr) {
    params.set(kFollow.name, false);
  } else {
    params.set(kHint.name, hint->name);
    for (const auto& [knob, value] : hint->followed) {
      const Value& own = *params.find(knob);
      const bool agrees = own == value && own == *hint->ignored.find(knob);
      if (own != unset_value(knob) && !agrees) released.push_back(knob);
      params.set(knob, unset_value(knob));
    }
  }
  const Params resolved = with_knobs_resolved(params);
  for (const std::string_view knob : {kSide.name, kUsefulSize.name, kClientThreads.name}) {
    params.set(knob, *resolved.find(knob));
  }
  if (released.empty()) return std::nullopt;
  return fmt::format("hint={} sets {} itself", hint->name, join(released, ", "));
}

Params with_knobs_resolved(Params params) {
  if (const Hint* hint = hint_of(params)) {
    fill_unset(params, params[kFollow] ? hint->followed : hint->ignored);
    Params load = hint->load;
    // A handler's stores would otherwise stay in its cache, and never reach the medium in time.
    if (params[kSide] == "two") load.erase(param::kFlush.name);
    fill_unset(params, load);
  }
  fill_unset(params, {{"side", "one"},
                      {"size", 256},
                      {"align", 64},
                      {"pad", 1},
                      {"offset", 0},
                      {"depth", 16},
                      {"threads", 1},
                      {"module", "all"},
                      {"socket", "any"},
                      {"atomics", "none"}});
  // Any server threads beyond one for each lane would have no connection to serve.
  const std::size_t lanes = *params[kClientThreads] * (params[kRemoteRanks] - 1);
  const std::size_t servers = params[kServerThreads].value_or(*params[kClientThreads]);
  params.set(kServerThreads.name, static_cast<std::int64_t>(std::min(servers, lanes)));
  return params;
}

}  // namespace hetbench::microbench

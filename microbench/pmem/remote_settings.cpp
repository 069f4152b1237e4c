#include "microbench/pmem/remote_settings.hpp"

#include <algorithm>

#include <hetbench/setup.hpp>

#include "microbench/pmem/hints.hpp"

namespace hetbench::microbench {

RemoteSettings::RemoteSettings(const Params& params)
    : knobs(with_knobs_resolved(params)),
      two_sided(knobs[kSide] == "two"),
      modules(knobs[kWrittenModule] == "one" ? Modules::kOne : Modules::kAll),
      size(*knobs[kUsefulSize]),
      depth(*knobs[kWriteDepth]),
      server_threads(*knobs[kServerThreads]),
      store(knobs[kHandlerStore]),
      flush(knobs[param::kFlush]),
      atomics(knobs[kAtomics]),
      compare_swap(knobs[kAtomicVerb] == "cas"),
      words(knobs[kAtomicWords]),
      seed(knobs[param::kSeed]) {
  layout.length = round_up(size, *knobs[kPad]);
  layout.stride = round_up(layout.length, *knobs[kAlign]);
  layout.offset = *knobs[kWriteOffset];
  layout.lanes = *knobs[kClientThreads] * (knobs[kRemoteRanks] - 1);
  layout.random = knobs[kWritePattern] == "random";
  const std::size_t footprint = knobs[kPoolFootprint] / kXpLine * kXpLine;
  layout.footprint = footprint - std::min(footprint, words_bytes());
}

rpc::Options RemoteSettings::rpc_options() const {
  // A message must have room for the text of a handler's error.
  constexpr std::uint32_t kLeastMessage = 256;
  if (!two_sided) return {.slots = 1, .max_message = kLeastMessage};
  return {.slots = static_cast<std::uint32_t>(depth),
          .max_message = std::max(
              kLeastMessage, static_cast<std::uint32_t>(sizeof(std::uint64_t) + layout.length))};
}

void require_socket(const std::string& socket, std::optional<int> pool, int writer) {
  if (socket == "any") return;
  if (!pool) {
    throw Unavailable(
        "socket={} takes persistent memory on a known socket; set path and far_path to DAX on the "
        "adapter's socket and on another",
        socket);
  }
  if ((*pool == writer) == (socket == "near")) return;
  throw Unavailable("the pool is on NUMA node {} and is written from node {}; set {}", *pool,
                    writer,
                    socket == "near" ? "path to DAX on that node" : "far_path to DAX on another");
}

}  // namespace hetbench::microbench

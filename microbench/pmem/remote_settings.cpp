#include "microbench/pmem/remote_settings.hpp"

#include <algorithm>

#include "core/names.hpp"
#include "microbench/pmem/hints.hpp"
#include "sdk/pmem_setup.hpp"

namespace hetbench::microbench::nvm {

RemoteSettings::RemoteSettings(const Params& params)
    : knobs(with_knobs_resolved(params)),
      two_sided(knobs.text("side") == "two"),
      one_module(knobs.text("module") == "one"),
      size(knobs.count("size")),
      depth(knobs.count("depth")),
      server_threads(knobs.count("server_threads")),
      store(enum_named<Store>(kStoreNames, knobs.text("store"))),
      flush(remote_flush_of(knobs)),
      atomics(enum_named<Atomics>(std::array<std::string_view, 3>{"none", "pool", "dram"},
                                  knobs.text("atomics"))),
      compare_swap(knobs.text("atomic_verb") == "cas"),
      words(knobs.count("atomic_words")),
      seed(knobs.count("seed")) {
  layout.length = round_up(size, knobs.count("pad"));
  layout.stride = round_up(layout.length, knobs.count("align"));
  layout.offset = knobs.count("offset");
  layout.lanes = knobs.count("threads") * (knobs.count("ranks") - 1);
  layout.random = knobs.text("pattern") == "random";
  const std::size_t footprint = knobs.count("footprint") / kXpLine * kXpLine;
  layout.footprint = footprint - std::min(footprint, words_bytes());
}

rpc::Options RemoteSettings::rpc_options() const {
  // Room for the text of a handler's error.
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

}  // namespace hetbench::microbench::nvm

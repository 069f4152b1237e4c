#pragma once

#include <optional>
#include <string>

#include <hetbench/durable.hpp>
#include <hetbench/parameter.hpp>
#include <hetbench/rpc.hpp>

#include "microbench/pmem/media.hpp"
#include "microbench/pmem/remote_parameters.hpp"

namespace hetbench::microbench {

/// A request is the offset in the pool and then the data. The reply is the offset.
inline constexpr rpc::Method kWriteCall = 0;
/// This call ends a client thread's pass, so that the server can stop polling.
inline constexpr rpc::Method kDoneCall = 1;

/// These are the settings of one case of pmem/remote_write. A lane is one thread of one client.
struct RemoteSettings {
  explicit RemoteSettings(const Params& params);

  [[nodiscard]] rpc::Options rpc_options() const;
  /// Each word has an XPLine to itself. The words take the end of the pool. Writes leave that part
  /// alone even if the words are in DRAM, so that both cases write to the same addresses.
  [[nodiscard]] std::size_t words_bytes() const {
    return atomics == Atomics::kNone ? 0 : layout.lanes * words * kXpLine;
  }
  [[nodiscard]] std::size_t word_offset(std::size_t lane, std::uint64_t atomic) const {
    return (lane * words + atomic % words) * kXpLine;
  }

  Params knobs;  ///< These are the case's parameters, with every knob resolved.
  bool two_sided;
  Modules modules;
  std::size_t size;  ///< A write has this many useful bytes, and then its padding.
  std::size_t depth;
  std::size_t server_threads;
  Store store;
  durable::Flush flush;
  Atomics atomics;
  bool compare_swap;
  std::size_t words;  ///< Each lane has this many.
  std::uint64_t seed;
  Layout layout;
};

/// Throws Unavailable unless the pool lies as `socket` asks, seen from the node that writes it.
void require_socket(const std::string& socket, std::optional<int> pool, int writer);

}  // namespace hetbench::microbench

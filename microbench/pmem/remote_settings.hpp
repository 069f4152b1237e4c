#pragma once

#include <optional>
#include <string>

#include <hetbench/durable.hpp>
#include <hetbench/parameter.hpp>
#include <hetbench/rpc.hpp>

#include "microbench/pmem/layout.hpp"
#include "microbench/pmem/writer.hpp"

namespace hetbench::microbench::nvm {

/// A request is the offset in the pool and then the data. The reply is the offset.
inline constexpr rpc::Method kWriteCall = 0;
/// Ends a client thread's run, so that the server can stop polling.
inline constexpr rpc::Method kDoneCall = 1;

enum class Atomics { kNone, kPool, kDram };

/// One case of pmem/remote_write. A lane is one thread of one client.
struct RemoteSettings {
  explicit RemoteSettings(const Params& params);

  [[nodiscard]] rpc::Options rpc_options() const;
  /// Each word has an XPLine to itself. They end the pool, whose writes leave that part alone even
  /// if the words are in DRAM.
  [[nodiscard]] std::size_t words_bytes() const {
    return atomics == Atomics::kNone ? 0 : layout.lanes * words * kXpLine;
  }
  [[nodiscard]] std::size_t word_offset(std::size_t lane, std::uint64_t atomic) const {
    return (lane * words + atomic % words) * kXpLine;
  }

  Params knobs;  ///< With none left to a hint.
  bool two_sided;
  bool one_module;
  std::size_t size;  ///< Useful bytes, without the padding.
  std::size_t depth;
  std::size_t server_threads;
  Store store;
  durable::Flush flush;
  Atomics atomics;
  bool compare_swap;
  std::size_t words;  ///< In each lane.
  std::uint64_t seed;
  Layout layout;
};

/// Throws Unavailable unless the pool lies as `socket` asks, seen from the node that writes it.
void require_socket(const std::string& socket, std::optional<int> pool, int writer);

}  // namespace hetbench::microbench::nvm

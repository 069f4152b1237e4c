#pragma once

#include <optional>
#include <string>

#include <hetbench/durable.hpp>
#include <hetbench/parameter.hpp>
#include <hetbench/rank.hpp>
#include <hetbench/rpc.hpp>

#include "microbench/pmem/media.hpp"
#include "microbench/pmem/remote_parameters.hpp"

namespace hetbench::microbench {

/// A request is the offset in the pool and then the data. The reply is the offset.
inline constexpr rpc::Method kWriteCall = 0;
/// This call ends a client thread's pass, so that the server can stop polling.
inline constexpr rpc::Method kDoneCall = 1;

/// The server tells the clients this before a case.
struct Briefing {
  std::uint64_t source_seed = 0;
  std::uint64_t modules = 1;
  bool active = false;  ///< The server polls, so each client thread must tell it when it is done.
};

/// One lane made this many writes in each pass. The server finds the timed ones from the two.
struct LaneWrites {
  std::uint64_t warmup = 0;
  std::uint64_t timed = 0;
};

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

/// These make the fixtures of rank 0, which has the pool, and of the ranks that write to it.
std::unique_ptr<Fixture> set_up_remote_server(Rank& rank, const Params& params);
std::unique_ptr<Fixture> set_up_remote_client(Rank& rank, const Params& params);

}  // namespace hetbench::microbench

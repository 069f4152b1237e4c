#pragma once

#include <cstring>

#include <hetbench/error.hpp>
#include <hetbench/rpc.hpp>
#include <hetbench/units.hpp>

#include "systems/xstore/nodes.hpp"

/// These are the messages of each Method:
///
/// - kInsert, kUpdate and kErase send a Request and the value, and get a Reply.
/// - kGet sends a Request, and gets a Reply and the value.
/// - kGetWithModel is the paper's fallback (section 5.3). It is a kGet whose reply goes on with a
///   page of the XModel, from the key's sub-model on.
/// - kScan sends a Request, and gets a Reply and pairs: a key, a 32-bit length and the value.
/// - kModel sends a PageRequest, and gets a page.
/// - kLease sends nothing, and gets the seconds for which the client may read, as a double.
namespace hetbench::xstore {

/// Every error reply starts so once the server has stopped for good.
inline constexpr std::string_view kStoppedServing = "the server has stopped serving";

inline constexpr LeafId kNoHint = kNoLeaf;

struct Request {
  Key key = 0;
  /// The position hint is the key's leaf, or one a little to its left. It may be wrong.
  LeafId hint = kNoHint;
  std::uint32_t count = 0;  ///< A scan wants this many pairs.
};

struct Reply {
  /// It is kFailed until it is set, so that no write is acknowledged by accident. A scan that has
  /// reached the server's last key gives kAbsent.
  Status status = Status::kFailed;
  std::array<std::uint8_t, 3> unused{};
  /// This counts the changes of fences after a write, the bytes of a get, or the pairs of a scan.
  std::uint32_t count = 0;
};

inline constexpr std::size_t kPairOverhead = sizeof(Key) + sizeof(std::uint32_t);

/// A message holds as much as an operation can read one-sidedly at once, so that a scan by call is
/// at no disadvantage.
inline std::uint32_t message_size(const Layout& layout) {
  return static_cast<std::uint32_t>(layout.max_value + 24 * kKiB);
}

inline Bytes take_bytes(Bytes& message, std::size_t length) {
  if (message.size() < length) throw Error("a message of the store is cut short");
  const Bytes taken = message.first(length);
  message = message.subspan(length);
  return taken;
}

template <class T>
T take(Bytes& message) {
  T value;
  std::memcpy(&value, take_bytes(message, sizeof value).data(), sizeof value);
  return value;
}

/// With g++ 12, std::ranges::copy() would move one byte at a time.
inline void copy_bytes(Bytes from, std::byte* to) { std::copy_n(from.data(), from.size(), to); }

/// The caller has made sure of the room.
inline void put_bytes(std::span<std::byte>& message, Bytes bytes) {
  copy_bytes(bytes, message.data());
  message = message.subspan(bytes.size());
}

template <class T>
void put(std::span<std::byte>& message, const T& value) {
  std::memcpy(message.data(), &value, sizeof value);
  message = message.subspan(sizeof value);
}

}  // namespace hetbench::xstore

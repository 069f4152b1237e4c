#pragma once

#include <cstring>
#include <string_view>

#include <hetbench/error.hpp>
#include <hetbench/rpc.hpp>
#include <hetbench/units.hpp>

#include "systems/xstore/layout.hpp"

/// The calls that a client makes.
namespace hetbench::xstore {

enum class Status : std::uint8_t {
  kOk,
  kAbsent,  ///< Of a get, an update or an erase.
  kExists,  ///< Of an insert.
  kFull,    ///< Nothing was changed.
  kFailed,  ///< The write was not acknowledged, and may or may not survive.
};
inline constexpr std::array<std::string_view, 5> kStatusNames = {"ok", "absent", "exists", "full",
                                                                 "failed"};

inline std::string_view to_string(Status status) {
  return kStatusNames.at(static_cast<std::size_t>(status));
}

enum Method : rpc::Method {
  kInsert,  ///< The writes: a Request and the value. The reply is a Reply.
  kUpdate,
  kErase,
  kGet,           ///< A Request. The reply is a Reply and the value.
  kGetWithModel,  ///< The same, followed by a page of the paper's model from the key's sub-model.
  kScan,   ///< A Request. The reply is a Reply, and pairs: a key, a 32-bit length, the value.
  kModel,  ///< A PageRequest. The reply is a page.
};

inline constexpr LeafId kNoHint = UINT32_MAX;

struct Request {
  Key key = 0;
  LeafId hint = kNoHint;    ///< The key's leaf, or one a little to its left. It may be wrong.
  std::uint32_t count = 0;  ///< Of a scan.
};

struct Reply {
  /// Until it is set, so that no write is acknowledged by accident. A scan that has reached the
  /// server's last key gives kAbsent.
  Status status = Status::kFailed;
  std::array<std::uint8_t, 3> unused{};
  /// After a write, the server's leaves. Else the length of the value, or the number of pairs.
  std::uint32_t count = 0;
};

inline constexpr std::size_t kPairOverhead = sizeof(Key) + sizeof(std::uint32_t);

/// As much as an operation can read one-sidedly at once, so that a scan by call is at no loss.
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

/// The caller has made sure of the room.
inline void put_bytes(std::span<std::byte>& message, Bytes bytes) {
  std::ranges::copy(bytes, message.begin());
  message = message.subspan(bytes.size());
}

template <class T>
void put(std::span<std::byte>& message, const T& value) {
  std::memcpy(message.data(), &value, sizeof value);
  message = message.subspan(sizeof value);
}

}  // namespace hetbench::xstore

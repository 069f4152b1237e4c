#pragma once

#include <cstring>

#include <hetbench/rpc.hpp>

#include "systems/octopus/format.hpp"

/// These are the messages between a client and a server.
namespace hetbench::octopus {

enum Method : rpc::Method { kCreate, kOpen, kGrow, kClose, kRemove, kStat, kList };

inline constexpr std::uint64_t kProtocol = 0x6f63746f00000001;
inline constexpr rpc::Options kRpcOptions{.slots = 1, .max_message = 8192};

/// This starts an address. The RPC address follows, and then that of the durable connection.
struct Hello {
  std::uint64_t protocol = kProtocol;
  std::uint64_t server = 0;
  std::uint64_t servers = 0;
  std::uint64_t rpc_length = 0;
};

struct Call {
  std::uint64_t file = 0;
  std::uint64_t size = 0;
  Path path;   ///< For kList this is the prefix.
  Path after;  ///< For kList this is the last path of the previous reply.
};

/// This starts a reply. After a refusal comes its text, and after kList any number of Listed.
struct ReplyHeader {
  bool refused = false;
  Refused::Cause cause{};
};

struct Opened {
  std::uint64_t file = 0;
  Inode inode;
};

struct Listed {
  std::uint64_t size = 0;
  Path path;
};

/// Takes a value off the front of a message. Throws Error if the message is too short.
template <class T>
T take(rpc::Bytes& bytes) {
  T value;
  if (bytes.size() < sizeof value) throw Error("an Octopus message is cut short");
  std::memcpy(&value, bytes.data(), sizeof value);
  bytes = bytes.subspan(sizeof value);
  return value;
}

struct Addresses {
  /// Throws InputError unless the address is of this version of Octopus.
  static Addresses unpack(const fabric::Address& address, std::string_view peer) {
    Hello hello{.protocol = 0};
    if (address.size() >= sizeof hello) std::memcpy(&hello, address.data(), sizeof hello);
    if (hello.protocol != kProtocol || hello.rpc_length > address.size() - sizeof hello) {
      throw InputError("{} gave no Octopus address; both ends need the same program version", peer);
    }
    return {hello.server, hello.servers, address.substr(sizeof hello, hello.rpc_length),
            address.substr(sizeof hello + hello.rpc_length)};
  }
  [[nodiscard]] fabric::Address pack() const {
    const Hello hello{.server = server, .servers = servers, .rpc_length = calls.size()};
    return std::string(reinterpret_cast<const char*>(&hello), sizeof hello) + calls + data;
  }

  std::uint64_t server = 0;
  std::uint64_t servers = 0;
  fabric::Address calls;
  fabric::Address data;
};

}  // namespace hetbench::octopus

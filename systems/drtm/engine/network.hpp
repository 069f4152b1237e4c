#pragma once

#include <coroutine>
#include <deque>
#include <memory>
#include <vector>

#include <hetbench/rpc.hpp>

#include "systems/drtm/engine/node_state.hpp"

namespace hetbench::drtm {

/// One operation on a node's memory, which its adapter or its CPU performs. Only a CPU can perform
/// the last three kinds.
struct Op {
  enum class Kind : std::uint8_t {
    kRead,
    kWrite,
    kSwap,
    kFetch,    ///< It looks up the key that is in `offset`, and returns the entry and its image.
    kTime,     ///< It returns the node's clock.
    kLocksOf,  ///< It lists the rows that the worker named by the lock word `expected` has locked.
  };

  [[nodiscard]] std::size_t bytes_out() const { return kind == Kind::kWrite ? length : 0; }
  [[nodiscard]] std::size_t bytes_in() const { return kind == Kind::kWrite ? 0 : length; }

  Kind kind = Kind::kRead;
  bool in_locks = false;  ///< The offset is into Store::locks(), and not Store::rows().
  TableId table = 0;
  std::uint32_t length = 8;
  std::uint64_t offset = 0;
  std::uint64_t expected = 0;
  std::uint64_t desired = 0;
};

/// With kYes, an operation starts only when the reads and atomics before it have completed.
enum class Fence : std::uint8_t { kNo, kYes };

/// Performs the operations of one RPC, and returns the length of the reply.
std::size_t serve_ops(NodeState& node_state, rpc::Bytes message, std::span<std::byte> reply);

/// A coroutine that can wait for the network.
struct Requester {
  struct Sent {
    Op op;
    void* local;
    std::size_t node;
  };

  std::coroutine_handle<> resume_at;
  std::uint32_t number = 0;
  std::uint32_t pending = 0;
  /// A node went down during its last wait, so each of its operations may or may not have been
  /// done.
  bool lost = false;
  std::vector<Sent> by_rpc;
  std::vector<std::size_t> one_sided;  ///< It has queued one-sided operations for these nodes.
};

/// One worker's connections. Operations that go to the same node in the same way take effect in
/// order, and those of all coroutines leave under one doorbell.
class Network {
 public:
  enum Method : rpc::Method { kOps, kShip, kStream };
  static constexpr std::size_t kMessageSize = 16 * kKiB;

  /// The local memory of one-sided operations must be in `buffers`, whose last word it uses itself.
  Network(NodeState& node_state, std::size_t coroutines, const fabric::Region& buffers);

  [[nodiscard]] fabric::Address address(std::size_t node);
  void connect(std::size_t node, const fabric::Address& address, const std::string& name);
  void disconnect(std::size_t node, std::string why);
  [[nodiscard]] bool is_up(std::size_t node) const { return trouble(node).empty(); }
  [[nodiscard]] const std::string& trouble(std::size_t node) const { return troubles_.at(node); }

  void queue(Requester& who, std::size_t node, Via via, const Op& op, void* local,
             Fence fence = Fence::kNo);
  /// `exchange` goes to the node's `on_shipped`, and is overwritten with its answer.
  void queue_shipment(Requester& who, std::size_t node, std::span<std::byte> exchange);
  /// Sends what `who` has queued. It comes to `ready` once `pending` is 0 again.
  void dispatch(Requester& who);
  /// Sends as many of the bytes as it can to that node's `on_stream`, in order, and removes them.
  /// The node must be up.
  void stream(std::size_t node, std::vector<std::byte>& bytes);

  void flush();
  void poll();
  [[nodiscard]] bool is_quiet() const;

  /// Says where the result of a shipped call is to be sent.
  struct Shipper {
    std::size_t node = 0;
    std::uint64_t connection = 0;
    rpc::Server::Ticket ticket;
  };
  void answer(const Shipper& shipper, rpc::Bytes reply);

  std::vector<Requester*> ready;
  std::function<void(const Shipper&, rpc::Bytes)> on_shipped;
  std::function<void(std::size_t node, rpc::Bytes)> on_stream;

 private:
  /// One RPC carries some of a coroutine's operations, or a part of a stream.
  struct Message {
    Requester* who = nullptr;
    Method method = kOps;
    std::size_t first = 0;
    std::size_t end = 0;
  };

  struct Link {
    std::unique_ptr<fabric::Endpoint> endpoint;
    std::optional<rpc::Client> calls;
    std::optional<rpc::Server> served;
    fabric::Address served_address;
    std::uint64_t number = 0;
    fabric::RemoteRegion rows;
    fabric::RemoteRegion locks;
    std::vector<fabric::Request> queued;
    std::deque<Message> unsent;
    std::vector<Message> sent;  ///< They are indexed by the tag of the RPC.
    std::vector<std::size_t> free_tags;
    bool has_calls_queued = false;
    std::uint32_t silent_polls = 0;
    /// Each coroutine awaits this many completions and replies.
    std::vector<std::uint32_t> awaited;
  };

  Link& link_to(std::size_t node);
  void expect(Requester& who, Link& link);
  void arrived(Requester& who, Link& link);
  void send(Link& link);
  void receive(Link& link);
  template <class Work>
  void on_each_link(const Work& work);

  NodeState& node_;
  fabric::ThreadDomain domain_;
  std::vector<Requester*> coroutines_;
  fabric::LocalBuffer probe_;
  std::vector<std::unique_ptr<Link>> links_;
  std::vector<std::string> troubles_;
  std::uint64_t connections_ = 0;
  std::vector<std::byte> message_;
  std::array<fabric::Completion, 16> completions_;
};

}  // namespace hetbench::drtm

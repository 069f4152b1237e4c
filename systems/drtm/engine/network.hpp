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
    kTime,     ///< It returns the node's clock, or 0 while that is about to step.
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
///
/// A node is up, silent or disconnected. A silent node has left an RPC unanswered for too long.
/// Nothing waits for it any more, and no further RPC is sent to it, but its adapter is still used.
/// It is up again once it has answered all that it was sent, so none of that can take effect later.
class Network {
 public:
  enum Method : rpc::Method { kOps, kShip, kStream, kNotice };

  /// Returns the bytes of the buffers that a worker has for each other node.
  static std::size_t memory_per_peer(const Layout& layout, std::size_t nodes);

  /// The local memory of one-sided operations must be in `buffers`, whose last word it uses itself.
  Network(NodeState& node_state, std::size_t coroutines, const fabric::Region& buffers);

  [[nodiscard]] fabric::Address address(std::size_t node);
  void connect(std::size_t node, const fabric::Address& address, const std::string& name);
  void disconnect(std::size_t node, std::string why);
  /// Waits until that node can no longer use its connection. Throws Timeout if it is stopped in the
  /// middle of an access. Call disconnect() next.
  void fence(std::size_t node);
  [[nodiscard]] bool is_connected(std::size_t node) const {
    return links_.at(node) && links_[node]->is_connected;
  }
  [[nodiscard]] bool is_up(std::size_t node) const { return trouble(node).empty(); }
  [[nodiscard]] const std::string& trouble(std::size_t node) const { return troubles_.at(node); }
  /// A node that is recovering from a power cut takes only notices, until note_open() is called.
  [[nodiscard]] bool awaits_redo(std::size_t node) const {
    return links_[node] && links_[node]->awaits_redo;
  }
  void note_open(std::size_t node);
  /// Returns whether one-sided operations may go to that node.
  [[nodiscard]] bool is_reachable(std::size_t node) const {
    return is_connected(node) && !links_[node]->awaits_redo;
  }
  /// Returns a number that differs for each connection to that node, or 0 if there is none.
  [[nodiscard]] std::uint64_t connection(std::size_t node) const {
    return is_connected(node) ? links_[node]->number : 0;
  }
  /// Counts the times that any node has come up.
  [[nodiscard]] std::uint64_t returns() const { return returns_; }
  /// No RPC has more bytes than this.
  [[nodiscard]] std::size_t message_size() const { return message_size_; }
  /// Has the next watch() find out whether a node that is up still answers.
  void ask_after(std::size_t node) { links_[node]->is_asked_after = true; }
  /// Gives up on the nodes that have kept it waiting for too long. `seconds` have passed since the
  /// last call.
  void watch(double seconds);

  void queue(Requester& who, std::size_t node, Via via, const Op& op, void* local,
             Fence fence = Fence::kNo);
  /// `exchange` goes to the node's `on_shipped`, and is overwritten with its answer.
  void queue_shipment(Requester& who, std::size_t node, std::span<std::byte> exchange);
  /// Sends what `who` has queued. It comes to `ready` once `pending` is 0 again.
  void dispatch(Requester& who);
  /// Sends as many of the bytes as it can to that node's `on_stream` or `on_notice`, in order, and
  /// removes them. The node must be up.
  void stream(std::size_t node, std::vector<std::byte>& bytes, Method method = kStream);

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
  std::function<void(std::size_t node, rpc::Bytes)> on_notice;

 private:
  /// One RPC carries some of a coroutine's operations, a shipped call, or a part of a stream.
  struct Message {
    Requester* who = nullptr;  ///< It is null if nothing waits for the reply.
    Method method = kOps;
    std::size_t first = 0;
    std::size_t end = 0;
  };

  /// Tells for how long answers have been due without any coming.
  struct Patience {
    /// Returns the length of the wait so far.
    double after(double seconds) {
      waited = due == 0 || std::exchange(has_heard, false) ? 0 : waited + seconds;
      return waited;
    }
    void hear() {
      --due;
      has_heard = true;
    }

    std::size_t due = 0;
    bool has_heard = false;
    double waited = 0;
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
    std::deque<Message> unsent_shipments;
    std::vector<Message> sent;  ///< They are indexed by the tag of the RPC.
    std::vector<std::size_t> free_tags;
    bool has_calls_queued = false;
    bool is_connected = false;
    bool awaits_redo = false;
    bool is_asked_after = false;
    Patience for_adapter;
    Patience for_worker;  ///< It leaves out the shipped calls, which may take long.
    /// Each coroutine awaits this many completions and replies.
    std::vector<std::uint32_t> awaited;
  };

  Link& link_to(std::size_t node);
  void expect(Requester& who, Link& link);
  void arrived(Requester& who, Link& link);
  void come_up(std::size_t node);
  void fall_silent(std::size_t node);
  void start_rpc(Link& link, const Message& message, rpc::Bytes bytes);
  void send_first_of(Link& link, std::deque<Message>& messages);
  void send(Link& link);
  void receive(std::size_t node);
  void take_reply(Link& link, const rpc::Reply& reply);
  template <class Work>
  void on_each_link(const Work& work);

  NodeState& node_;
  fabric::ThreadDomain domain_;
  std::vector<Requester*> coroutines_;
  fabric::LocalBuffer probe_;
  std::vector<std::unique_ptr<Link>> links_;
  std::vector<std::string> troubles_;
  std::uint64_t connections_ = 0;
  std::uint64_t returns_ = 0;
  std::size_t message_size_;
  std::vector<std::byte> message_;
  std::array<fabric::Completion, 16> completions_;
};

}  // namespace hetbench::drtm

#pragma once

#include <coroutine>
#include <deque>
#include <memory>
#include <vector>

#include <hetbench/rpc.hpp>

#include "systems/drtm/engine/shared.hpp"

namespace hetbench::drtm {

/// One access to a node's memory, by its adapter or by its CPU. The last three only a CPU can do.
struct Op {
  enum class Kind : std::uint8_t {
    kRead,
    kWrite,
    kSwap,
    kFetch,  ///< Looks up the key in `offset`, and gives the entry and its image.
    kTime,
    kLocksOf,  ///< Gives table, entry and word of rows that the worker in `expected` has locked.
  };

  [[nodiscard]] std::size_t bytes_out() const { return kind == Kind::kWrite ? length : 0; }
  [[nodiscard]] std::size_t bytes_in() const { return kind == Kind::kWrite ? 0 : length; }

  Kind kind = Kind::kRead;
  bool in_locks = false;
  TableId table = 0;
  std::uint32_t length = 8;
  std::uint64_t offset = 0;
  std::uint64_t expected = 0;
  std::uint64_t desired = 0;
};

/// Does the ops of one message, and returns the length of the reply.
std::size_t serve_ops(Shared& shared, rpc::Bytes message, std::span<std::byte> reply);

/// A coroutine that can wait for the network.
struct Waiting {
  struct Sent {
    Op op;
    void* local;
    std::size_t node;
  };

  std::coroutine_handle<> resume_at;
  std::uint32_t number = 0;
  std::uint32_t pending = 0;
  bool lost =
      false;  ///< A node went down during its last wait, so any of those ops may have been done.
  std::vector<Sent> by_rpc;
  std::vector<std::size_t> one_sided;  ///< The nodes.
};

/// One worker's connections. Ops to one node and by one way take effect in order, and those of all
/// coroutines leave under one doorbell.
class Network {
 public:
  enum Method : rpc::Method { kOps, kShip, kStream };
  static constexpr std::size_t kMessageSize = 16 * kKiB;

  /// The ops' local memory must be in `buffers`, whose last word is for its own use.
  Network(Shared& shared, std::size_t coroutines, const fabric::Region& buffers);

  [[nodiscard]] fabric::Address address(std::size_t node);
  void connect(std::size_t node, const fabric::Address& address, const std::string& name);
  void disconnect(std::size_t node, std::string why);
  [[nodiscard]] bool is_up(std::size_t node) const { return trouble(node).empty(); }
  [[nodiscard]] const std::string& trouble(std::size_t node) const { return troubles_.at(node); }

  void queue(Waiting& who, std::size_t node, Via via, const Op& op, void* local,
             bool fence = false);
  /// `exchange` goes to the node's `on_shipped`, and is overwritten with its answer.
  void queue_shipment(Waiting& who, std::size_t node, std::span<std::byte> exchange);
  /// Sends what `who` has queued. It comes to `ready` once `pending` is 0 again.
  void dispatch(Waiting& who);
  /// For the node's `on_stream`, in order. It removes what it can send now.
  void stream(std::size_t node, std::vector<std::byte>& bytes);

  void flush();
  void poll();
  [[nodiscard]] bool is_quiet() const;

  struct Shipper {
    std::size_t node = 0;
    std::uint64_t connection = 0;
    rpc::Server::Ticket ticket;
  };
  void answer(const Shipper& shipper, rpc::Bytes reply);

  std::vector<Waiting*> ready;
  std::function<void(const Shipper&, rpc::Bytes)> on_shipped;
  std::function<void(std::size_t node, rpc::Bytes)> on_stream;

 private:
  /// Some of a coroutine's ops, or part of a stream.
  struct Message {
    Waiting* who = nullptr;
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
    std::vector<Message> sent;  ///< By tag.
    std::vector<std::size_t> free_tags;
    bool has_calls_queued = false;
    std::uint32_t silent_polls = 0;
    std::vector<std::uint32_t> awaited;  ///< By each coroutine.
  };

  Link& link_to(std::size_t node);
  void expect(Waiting& who, Link& link);
  void arrived(Waiting& who, Link& link);
  void send(Link& link);
  void receive(Link& link);
  template <class Work>
  void on_each_link(const Work& work);

  Shared& shared_;
  std::vector<Waiting*> coroutines_;
  fabric::LocalBuffer probe_;
  std::vector<std::unique_ptr<Link>> links_;
  std::vector<std::string> troubles_;
  std::uint64_t connections_ = 0;
  std::vector<std::byte> message_;
  std::array<fabric::Completion, 16> completions_;
};

}  // namespace hetbench::drtm

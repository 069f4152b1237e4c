#pragma once

#include <functional>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "runtime/rpc/channel.hpp"

namespace hetbench::rpc {

/// Writes the reply and returns its length. What it throws goes to the client as an error.
using Handler = std::function<std::size_t(Bytes request, std::span<std::byte> reply)>;

/// The default for the seconds between two probes of an idle client.
inline constexpr double kProbeInterval = 1;

/// One thread's service to any number of clients. Each client's calls run in order.
///
/// A client that has gone is dropped, with all that it held: at once if it said goodbye, and
/// otherwise when a reply or a probe fails. The fabric answers a probe, so a client may stay quiet
/// for any time.
class Server {
 public:
  /// Throws InputError unless `probe_interval` is above 0.
  explicit Server(fabric::Fabric& fabric, double probe_interval = kProbeInterval);

  void handle(Method method, Handler handler);
  /// The address that the next accept() will return, for two sides that swap addresses only once.
  fabric::Address prepare(const Options& options);
  /// Returns the address for Client::connect(). `companion` is kept as long as the connection.
  fabric::Address accept(const fabric::Address& client, std::string name,
                         std::shared_ptr<void> companion = {});
  /// The number of clients accepted so far, which is also the number that the next one gets.
  [[nodiscard]] std::uint64_t accepted() const { return accepted_; }
  /// Drops the clients that were accepted under this name, and returns how many there were. Neither
  /// this nor drop_all() may be called from within poll().
  std::size_t drop(std::string_view name);
  void drop_all();

  /// For a handler: the number of the client whose call it serves.
  [[nodiscard]] std::uint64_t caller() const { return serving_.value().connection; }
  /// For a handler that cannot answer yet. What it returns is then ignored, and its request is gone
  /// once it has returned.
  struct Ticket {
    std::uint64_t connection = 0;
    Header header;
  };
  Ticket defer();
  /// Sends the reply, unless the client has been dropped. Not from within poll().
  void answer(const Ticket& ticket, Bytes reply);

  /// Serves what has come, and returns the number of calls. A client whose connection fails is
  /// dropped, and the others are served as before.
  std::size_t poll();
  /// Waits until every reply has left. Call it before the last poll() is followed by anything else.
  void drain(Deadline deadline);

  [[nodiscard]] std::size_t clients() const { return channels_.size(); }
  /// Told why, whenever a client's connection fails. A goodbye and drop() are no failures.
  std::function<void(const Error&)> on_drop;
  /// Told the number of each client that is dropped, for whatever reason.
  std::function<void(std::uint64_t)> on_gone;
  /// If set, poll() calls it after all its handlers and before any reply leaves. Their requests and
  /// replies are still in place, so it can finish many calls at once, as a group commit does.
  std::function<void()> before_replies;
  /// For before_replies: each call of this poll() gets this error in place of its reply.
  void fail_replies(std::string_view why);

 private:
  struct Connection : Channel {
    using Channel::Channel;
    std::shared_ptr<void> companion;
    std::uint64_t number = 0;
    bool owes_replies = false;
    double accepted_at = 0;
    std::uint64_t bytes_at_round = 0;  ///< What had come from it at the latest round of probes.
  };

  void serve(Connection& channel, Header header, Bytes request);
  template <class Work>
  void for_each_client(const Work& work);
  void remove_client(std::size_t index);
  template <class Predicate>
  std::size_t drop_if(const Predicate& chosen);
  void probe_when_due();
  void probe(Connection& channel, double now) const;

  fabric::Fabric& fabric_;
  double probe_interval_;
  double next_round_;
  std::uint64_t polls_ = 0;
  std::uint64_t accepted_at_round_ = 0;
  std::vector<Handler> handlers_;
  std::unique_ptr<Connection> prepared_;
  std::uint64_t accepted_ = 0;
  std::optional<Ticket> serving_;  ///< The call in a handler, until that defers it.
  std::vector<std::unique_ptr<Connection>> channels_;
  std::vector<std::unique_ptr<Connection>> dropped_;  ///< Until before_replies is done with them.
};

}  // namespace hetbench::rpc

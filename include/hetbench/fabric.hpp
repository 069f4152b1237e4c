#pragma once

#include <array>
#include <cstddef>
#include <cstdint>
#include <memory>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include <hetbench/clock.hpp>
#include <hetbench/detail/pages.hpp>
#include <hetbench/units.hpp>

/// One interface to RDMA, over verbs, libfabric or shared memory. Link hetbench::fabric.
namespace hetbench::fabric {

/// Part of a region of this process. The region must outlive every request that uses it.
struct LocalBuffer {
  std::byte* data = nullptr;  ///< Its first byte.
  std::uint32_t length = 0;   ///< Its length in bytes.
  std::uint64_t key = 0;      ///< The region's local key.
};

/// A place in a peer's region.
struct RemoteAddress {
  std::uint64_t address = 0;  ///< The address in the peer's terms.
  std::uint64_t key = 0;      ///< The region's remote key.
};

/// What a peer needs to reach a region. Send it as bytes.
struct RemoteRegion {
  std::uint64_t address = 0;  ///< The address of its first byte.
  std::uint64_t length = 0;   ///< Its length in bytes.
  std::uint64_t key = 0;      ///< Its remote key.

  /// The place `offset` bytes into the region. The target enforces the bounds, so this accepts any
  /// offset.
  [[nodiscard]] RemoteAddress at(std::uint64_t offset) const { return {address + offset, key}; }
};

/// What a request does.
enum class Opcode : std::uint8_t {
  kRead,            ///< Copies from `remote` to `local`.
  kWrite,           ///< Copies from `local` to `remote`.
  kWriteImmediate,  ///< A write that also completes one of the peer's receives.
  kSend,            ///< Copies `local` to the peer's next receive.
  kCompareSwap,     ///< Atomics act on an aligned 8-byte word, and put its old value in `local`.
  kFetchAdd,        ///< Adds `operand` to the word.
};

/// True for compare-and-swap and fetch-and-add.
constexpr bool is_atomic(Opcode opcode) { return opcode >= Opcode::kCompareSwap; }
/// True if data comes back, so that a fence must wait for it.
constexpr bool fetches(Opcode opcode) { return opcode == Opcode::kRead || is_atomic(opcode); }

/// A work request.
struct Request {
  Opcode opcode = Opcode::kRead;  ///< What it does.
  LocalBuffer local;              ///< The source of a write or send, or where fetched data goes.
  RemoteAddress remote;           ///< A send has none.
  std::uint64_t id = 0;           ///< It comes back in the completion.
  std::uint64_t operand = 0;      ///< The addend, or the value to swap in.
  std::uint64_t expected = 0;     ///< What a compare-and-swap must find.
  std::uint32_t immediate = 0;    ///< The data of kWriteImmediate.
  /// Without a completion of its own, a request holds its queue slot until a later one is polled.
  bool signalled = true;
  /// Waits for earlier reads and atomics. Without it, a write may overtake a read.
  bool fence = false;
};

/// A buffer for one message from the peer.
struct Receive {
  LocalBuffer local;     ///< Where the message goes.
  std::uint64_t id = 0;  ///< It comes back in the completion.
};

/// How a request or a receive ended.
enum class Status : std::uint8_t {
  kOk,              ///< It succeeded.
  kRemoteAccess,    ///< The access was out of bounds, not permitted, or revoked.
  kInvalidRequest,  ///< It was malformed, or a message was longer than its receive.
  kUnreachable,     ///< The peer is dead, or its endpoint was reset or has failed.
  kFlushed,         ///< It was abandoned because an earlier request failed.
  kLocalAccess,     ///< The local buffer is in no live region.
  kDeviceError,     ///< The adapter or its library failed.
};

/// The status in words, for a message.
std::string_view to_string(Status status);

/// Says that a request or a receive has ended.
struct Completion {
  std::uint64_t id = 0;         ///< The identifier that it was posted with.
  std::uint32_t length = 0;     ///< The bytes that a receive got.
  std::uint32_t immediate = 0;  ///< The immediate data that a receive got.
  bool has_immediate = false;   ///< Whether a receive was completed by kWriteImmediate.
  Status status = Status::kOk;  ///< How it ended.
  std::uint32_t endpoint = 0;   ///< If an EndpointGroup was polled, the endpoint's index in it.
};

/// What an endpoint has done. The counts are the same on every back end for the same work.
struct Counters {
  std::uint64_t requests = 0;  ///< The requests that were posted.
  /// One for each batch, and one more for each fence in it that has something to wait for.
  std::uint64_t round_trips = 0;
  std::uint64_t bytes_out = 0;  ///< The payload of writes and sends.
  std::uint64_t bytes_in = 0;   ///< The payload of reads, atomics and receives.

  /// Adds other counts to these.
  Counters& operator+=(const Counters& more) {
    return *this = {requests + more.requests, round_trips + more.round_trips,
                    bytes_out + more.bytes_out, bytes_in + more.bytes_in};
  }
  /// Whether all the counts are the same.
  bool operator==(const Counters&) const = default;
  /// What has been done since an earlier reading.
  Counters operator-(const Counters& earlier) const {
    return {requests - earlier.requests, round_trips - earlier.round_trips,
            bytes_out - earlier.bytes_out, bytes_in - earlier.bytes_in};
  }
};

/// Opaque bytes that let another endpoint connect. Carry them by any means.
using Address = std::string;

/// How an endpoint carries its requests.
enum class Transport : std::uint8_t {
  kRc,  ///< A reliable connection, which has every opcode.
  /// Unreliable datagrams: sends only, each of at most the MTU. A send succeeds once it has left.
  /// It may be lost or overtaken, and it is lost if the peer has posted no receive. A receive gets
  /// the payload alone, without the global routing header (GRH).
  kUd,
};

/// Names a set of endpoints that one thread at a time uses, all of them together. Where the adapter
/// has thread domains, the set gets a doorbell of its own and takes no locks. A copy names the same
/// set, and every other ThreadDomain a new one.
class ThreadDomain {
 public:
  ThreadDomain();  ///< Names a new set.
  /// Copies have the same number, and no two others in a process do.
  [[nodiscard]] std::uint64_t number() const { return number_; }

 private:
  std::uint64_t number_;
};

/// The sizes and promises that an endpoint is asked for. The fabric chooses a setting that is left
/// empty, and refuses one that it does not have.
struct EndpointOptions {
  std::size_t send_depth = 128;     ///< The most requests that can be outstanding.
  std::size_t receive_depth = 128;  ///< The most receives that can be posted.
  /// The inline size to ask for. Endpoint::inline_limit() is what was granted.
  std::size_t inline_limit = 64;
  /// Without it, requests other than sends may take effect in any order, though they still complete
  /// in order. That keeps many in flight on a network that has no order of its own.
  bool ordered = true;
  Transport transport = Transport::kRc;  ///< How it carries requests.
  /// The most payload in a packet: 256, 512, 1024, 2048 or 4096 bytes. By default it is the lesser
  /// MTU of the two ends.
  std::optional<std::size_t> mtu;
  /// kRc: the most reads and atomics on the wire at once. By default it is all that both ends
  /// allow.
  std::optional<std::size_t> outstanding_reads;
  /// kRc: a packet is sent again after 4.096 us times 2 to this power, from 1 to 31. By default it
  /// is 14, which gives 67 ms.
  std::optional<std::size_t> ack_timeout;
  /// kRc: how often a packet is sent again before the peer counts as dead. By default it is
  /// Capabilities::max_retry_count.
  std::optional<std::size_t> retry_count;
  /// Give all the endpoints of a thread the same one. Without it, a group has a domain to itself,
  /// and any other endpoint may share its doorbell, and that doorbell's lock, with other threads.
  std::optional<ThreadDomain> thread_domain;
};

/// A request completed with an error.
class CompletionError : public Error {
 public:
  /// `peer` is the name that Endpoint::connect() was given, and `detail` is the adapter's own
  /// account of the failure, if it gave one.
  CompletionError(Status status, std::string_view peer, std::string_view detail = {})
      : Error("a request to {} failed: {}{}{}", peer, to_string(status), detail.empty() ? "" : "; ",
              detail),
        status_(status) {}
  /// How the request ended.
  [[nodiscard]] Status status() const { return status_; }

 private:
  Status status_;
};

/// Which request of a prepared batch gets a completion when it succeeds.
enum class Signalling : std::uint8_t {
  kNone,  ///< None does, so the batch holds its queue slots until a later request is polled.
  kLast,  ///< The last one does.
};

/// A batch that Endpoint::prepare() has checked and translated, so that it can be posted again and
/// again. It serves that endpoint alone, until its reset(), and only on the thread that uses it.
class PreparedBatch {
 public:
  PreparedBatch(const PreparedBatch&) = delete;
  PreparedBatch& operator=(const PreparedBatch&) = delete;
  virtual ~PreparedBatch() = default;

  /// How many requests it holds.
  [[nodiscard]] std::size_t size() const { return counted_.requests; }

 protected:
  PreparedBatch() = default;

 private:
  friend class Endpoint;

  std::uint64_t connection_ = 0;
  std::uint64_t last_id_ = 0;
  Counters counted_;
  std::vector<Request> requests_;
};

/// Signals one batch in every few.
struct SignalCadence {
  std::size_t period = 1;          ///< One batch in this many is signalled. It must not be 0.
  std::size_t countdown = period;  ///< The batch that brings this to 0 is the next such one.

  /// Counts a batch, and returns how it is to be signalled.
  Signalling next() {
    if (--countdown > 0) return Signalling::kNone;
    countdown = period;
    return Signalling::kLast;
  }
};

/// Prepared batches that are posted in turn, and after the last from the start again. It is the
/// cheapest way to keep a queue full, and serves one connection and thread as a PreparedBatch does.
class PreparedRing {
 private:
  friend class Endpoint;

  PreparedRing() = default;

  std::vector<std::unique_ptr<PreparedBatch>> batches_;
  /// The batches repeat here past their end, so that any run which fits the queue is one span.
  std::vector<PreparedBatch*> order_;
  std::size_t next_ = 0;
};

/// One end of a connection: a queue pair. Unless its transport is kUd, the connection is reliable
/// and ordered. One thread at a time may use it.
///
/// Requests complete in order. A back end may need polls to make progress, so keep polling while
/// any request is outstanding. The first error completes its request, signalled or not, and
/// flushes the rest; both ends must then reset() and connect again.
class Endpoint {
 public:
  Endpoint(const Endpoint&) = delete;
  Endpoint& operator=(const Endpoint&) = delete;
  virtual ~Endpoint() = default;

  /// What the peer must pass to connect().
  [[nodiscard]] virtual Address address() const = 0;
  /// Connects to the endpoint with that address. Both ends must call it, and an endpoint may
  /// connect to itself. `peer` names the other end in messages. Throws Error if the address is of
  /// another kind of fabric, or cannot be reached, and Unavailable if the other end cannot match
  /// the settings that were asked for.
  void connect(const Address& address, std::string peer);
  /// Drops the connection and all queued work, and takes a new address. Once it returns, the old
  /// peer can no longer touch this process's memory through it. Throws Error if the endpoint is in
  /// an EndpointGroup.
  void reset();

  /// Posts a batch under one doorbell. Throws, with nothing posted, if it exceeds room() or holds
  /// a malformed request.
  void post(std::span<const Request> batch) {
    if (batch.size() == 1) return post(batch.front());
    post_batch(batch);
  }
  /// Posts one request, under the same rules.
  void post(const Request& request);
  /// Does once all the work of posting a batch that does not change. `signalled` is ignored in it.
  /// Throws Error unless the endpoint is connected and the batch is well formed, not empty, and no
  /// longer than the send queue.
  [[nodiscard]] std::unique_ptr<PreparedBatch> prepare(std::span<const Request> batch);
  /// Posts a prepared batch under one doorbell, even if it is still outstanding from an earlier
  /// post. A failure in it may be reported with the id of its last request. Throws Error, with
  /// nothing posted, if it exceeds room() or was prepared for another connection.
  void post(PreparedBatch& batch, Signalling signalling);
  /// Cuts `requests` into batches of `batch_size`, and prepares each. Throws Error as prepare()
  /// does, and unless all the batches add the same to counters().
  [[nodiscard]] PreparedRing prepare_ring(std::span<const Request> requests,
                                          std::size_t batch_size);
  /// Posts the ring's next `batches`, each under a doorbell of its own. The ids of their
  /// completions mean nothing. Throws as the post of one prepared batch does.
  void post(PreparedRing& ring, std::size_t batches, SignalCadence& cadence);
  /// Fills the front of `out` with the completions that have come, and returns their number. It
  /// never waits, and a failure shows in Completion::status.
  std::size_t poll(std::span<Completion> out) {
    const std::size_t count = reap(out);
    for (std::size_t i = 0; i < count; ++i) out[i].id = retire(out[i].id);
    return count;
  }
  /// Posts a batch whose last request is signalled, and waits for everything outstanding.
  /// Throws CompletionError or Timeout.
  void execute(std::span<const Request> batch, Deadline deadline);
  /// Does the same for one request.
  void execute(const Request& request, Deadline deadline);

  /// Posts buffers for the peer's sends, each of which waits until there is one. It may be called
  /// before connect(). Throws Error, with nothing posted, if that would exceed `receive_depth`.
  void post_receives(std::span<const Receive> batch);
  /// Posts one buffer, under the same rules.
  void post_receive(const Receive& receive) { post_receives({&receive, 1}); }
  /// Like poll(), for receives.
  std::size_t poll_receives(std::span<Completion> out) {
    const std::size_t count = reap_receives(out);
    receives_posted_ -= count;
    for (std::size_t i = 0; i < count; ++i) counters_.bytes_in += out[i].length;
    return count;
  }

  /// Throws CompletionError unless the completion is a success.
  void require_ok(const Completion& completion) const {
    if (completion.status != Status::kOk) [[unlikely]] {
      throw CompletionError(completion.status, peer_, failure_detail_);
    }
  }

  /// The requests that hold a slot in the send queue.
  [[nodiscard]] std::size_t outstanding() const {
    return static_cast<std::uint32_t>(posted_) - retired_;
  }
  /// How many more can be posted.
  [[nodiscard]] std::size_t room() const { return options_.send_depth - outstanding(); }
  /// The options as they were granted. Once the endpoint is connected, they hold every setting that
  /// is in force, and a setting that the fabric does not have is empty.
  [[nodiscard]] const EndpointOptions& options() const { return options_; }
  /// Writes and sends up to this length are copied when posted, which frees their buffer at once.
  /// That does not hold for GPU memory.
  [[nodiscard]] std::size_t inline_limit() const { return options_.inline_limit; }
  /// What the endpoint has done since it was made.
  [[nodiscard]] const Counters& counters() const { return counters_; }
  /// The name that connect() was given.
  [[nodiscard]] const std::string& peer() const { return peer_; }

 protected:
  Endpoint(const EndpointOptions& options, std::size_t max_message);

  void limit_inline(std::size_t granted);
  /// Records the settings that are in force. A datagram's length is limited by the MTU among them.
  void settle(const EndpointOptions& in_force);
  /// Keeps the adapter's own account of the connection's first failure, for require_ok().
  void explain_failure(std::string detail);
  /// Frees the queue slots up to that of the request with this number, of which only the low 32
  /// bits matter. Returns the id that the request was posted with.
  std::uint64_t retire(std::uint64_t number) {
    retired_ = static_cast<std::uint32_t>(number) + 1;
    return ids_[number & id_mask_];
  }
  /// Counts a receive that has ended. A shared one took no slot of this endpoint.
  void count_receive(const Completion& completion) {
    receives_posted_ -= options_.receive_depth > 0 ? 1 : 0;
    counters_.bytes_in += completion.length;
  }
  /// Returns the requests of a prepared batch as they are to be posted, numbered from `first`.
  std::span<const Request> unpack(PreparedBatch& batch, std::uint64_t first,
                                  Signalling signalling) {
    const std::span<Request> requests = batch.requests_;
    for (std::size_t i = 0; i + 1 < requests.size(); ++i) {
      ids_[(first + i) & id_mask_] = requests[i].id;
    }
    requests.back().signalled = signalling == Signalling::kLast;
    return requests;
  }
  /// Posts batches of one size, whose requests are numbered from `first`.
  virtual void submit_run(std::span<PreparedBatch* const> run, std::uint64_t first,
                          SignalCadence& cadence);
  [[nodiscard]] bool goes_inline(const Request& request) const {
    return !fetches(request.opcode) && request.local.length <= options_.inline_limit;
  }

 private:
  friend class EndpointGroup;

  virtual void establish(const Address& address) = 0;
  virtual void renew() = 0;
  /// Requests are numbered from `first`, and reap() gives that number as a completion's id.
  virtual void submit(std::span<const Request> batch, std::uint64_t first) = 0;
  virtual void submit_one(const Request& request, std::uint64_t number) {
    submit({&request, 1}, number);
  }
  /// A back end returns a class of its own if it can translate a batch ahead of time.
  virtual std::unique_ptr<PreparedBatch> translate(std::span<const Request> /*batch*/) {
    return std::unique_ptr<PreparedBatch>(new PreparedBatch);
  }
  virtual void submit_prepared(PreparedBatch& batch, std::uint64_t first, Signalling signalling) {
    submit(unpack(batch, first, signalling), first);
  }
  /// A back end that can finish a request on the spot spares execute() the completion queue.
  /// False, with nothing done, if it cannot.
  virtual bool perform_at_once(const Request& /*request*/) { return false; }
  virtual std::size_t reap(std::span<Completion> out) = 0;
  virtual void submit_receives(std::span<const Receive> batch) = 0;
  virtual std::size_t reap_receives(std::span<Completion> out) = 0;

  [[nodiscard]] bool is_well_formed(const Request& request) const {
    const std::int64_t longest = longest_[static_cast<std::size_t>(request.opcode)];
    return is_atomic(request.opcode)
               ? request.local.length == longest && request.remote.address % 8 == 0
               : request.local.length <= longest;
  }
  template <class Visit>
  Counters count_batch(std::span<const Request> batch, const Visit& visit) const;
  void post_batch(std::span<const Request> batch);
  void count_one(const Request& request) {
    ++counters_.requests;
    ++counters_.round_trips;
    (fetches(request.opcode) ? counters_.bytes_in : counters_.bytes_out) += request.local.length;
  }
  [[noreturn]] void refuse(std::span<const Request> batch) const;
  [[noreturn]] void refuse(const PreparedBatch& batch, std::size_t times = 1) const;
  void require_room(std::size_t requests) const;
  [[noreturn]] void refuse_malformed(std::span<const Request> batch) const;

  EndpointOptions options_;
  /// The most bytes in a request of each opcode, or -1 if the transport lacks the opcode.
  std::array<std::int64_t, 6> longest_{};
  std::vector<std::uint64_t> ids_;
  std::uint64_t id_mask_;
  std::uint64_t posted_ = 0;
  std::uint32_t retired_ = 0;
  bool grouped_ = false;
  std::size_t receives_posted_ = 0;
  /// This is 0 while it is not connected. No two connections of a process have the same.
  std::uint64_t connection_ = 0;
  Counters counters_;
  std::string peer_;
  std::string failure_detail_;
};

[[gnu::always_inline]] inline void Endpoint::post(const Request& request) {
  if (connection_ == 0 || room() == 0 || !is_well_formed(request)) [[unlikely]] {
    refuse({&request, 1});
  }
  submit_one(request, posted_);
  ids_[posted_++ & id_mask_] = request.id;
  count_one(request);
}

[[gnu::always_inline]] inline void Endpoint::post(PreparedBatch& batch, Signalling signalling) {
  if (batch.connection_ != connection_ || batch.size() > room()) [[unlikely]] {
    refuse(batch);
  }
  submit_prepared(batch, posted_, signalling);
  posted_ += batch.size();
  ids_[(posted_ - 1) & id_mask_] = batch.last_id_;
  counters_ += batch.counted_;
}

[[gnu::always_inline]] inline void Endpoint::post(PreparedRing& ring, std::size_t batches,
                                                  SignalCadence& cadence) {
  if (batches == 0) return;
  const PreparedBatch& each = *ring.order_.front();
  if (each.connection_ != connection_ || batches > room() / each.size()) [[unlikely]] {
    refuse(each, batches);
  }
  submit_run({&ring.order_[ring.next_], batches}, posted_, cadence);
  ring.next_ = (ring.next_ + batches) % ring.batches_.size();
  posted_ += batches * each.size();
  counters_ += {batches * each.counted_.requests, batches * each.counted_.round_trips,
                batches * each.counted_.bytes_out, batches * each.counted_.bytes_in};
}

[[gnu::always_inline]] inline void Endpoint::execute(const Request& request, Deadline deadline) {
  if (outstanding() == 0 && request.signalled && is_well_formed(request) &&
      perform_at_once(request)) [[likely]] {
    return count_one(request);
  }
  execute({&request, 1}, deadline);
}

/// Posts requests whose completions nobody waits for, such as messages that get a reply. It
/// signals only as many as it takes to free queue slots, and turns errors into exceptions. It must
/// be the endpoint's only poster.
class Poster {
 public:
  /// The endpoint must outlive it, and one thread at a time may use the two.
  explicit Poster(Endpoint& endpoint);

  /// Posts a batch, which may fill at most half the send queue, and overwrites `signalled` in it.
  /// It waits if there is no room. Throws CompletionError or Timeout.
  void post(std::span<Request> batch, Deadline deadline) {
    if (batch.empty()) return;
    for (Request& request : batch) request.signalled = false;
    unsignalled_ += batch.size();
    if (unsignalled_ >= signal_every_) {
      batch.back().signalled = true;
      unsignalled_ = 0;
    }
    if (endpoint_->room() < batch.size()) [[unlikely]] {
      make_room(batch.size(), deadline);
    }
    endpoint_->post(batch);
  }

  /// Posts one request, under the same rules.
  void post(Request& request, Deadline deadline) { post({&request, 1}, deadline); }

  /// Takes in completions. Call it while waiting for anything that depends on the posted requests.
  /// Throws CompletionError.
  void progress() {
    const std::size_t count = endpoint_->poll(completions_);
    for (std::size_t i = 0; i < count; ++i) endpoint_->require_ok(completions_[i]);
  }

  /// Waits until everything posted has completed. Throws CompletionError or Timeout.
  void drain(Deadline deadline);

 private:
  void make_room(std::size_t requests, Deadline deadline);

  Endpoint* endpoint_;
  std::size_t signal_every_;
  std::size_t unsignalled_ = 0;
  std::array<Completion, 4> completions_;
};

/// The endpoints that a group is asked for.
struct GroupOptions {
  std::size_t endpoints = 1;  ///< How many it has.
  EndpointOptions each;       ///< The options of each.
  /// The depth of a shared receive queue (SRQ), which takes the place of the endpoints' own. With 0
  /// there is none.
  std::size_t shared_receives = 0;
};

/// Endpoints that one thread drives together. They share one completion queue for requests, one for
/// receives, and a doorbell that no other thread uses. One thread at a time may use the group and
/// all of its endpoints.
///
/// Connect each endpoint and post to it as usual, and poll the group. An endpoint can still be
/// polled by itself, though more slowly. It cannot be reset().
class EndpointGroup {
 public:
  EndpointGroup(const EndpointGroup&) = delete;
  EndpointGroup& operator=(const EndpointGroup&) = delete;
  virtual ~EndpointGroup() = default;

  /// How many endpoints it has.
  [[nodiscard]] std::size_t size() const { return endpoints_.size(); }
  /// The endpoint with this index, which must be less than size().
  [[nodiscard]] Endpoint& operator[](std::size_t index) const { return *endpoints_[index]; }
  /// Whether the adapter gave it a thread domain, and so a doorbell of its own.
  [[nodiscard]] virtual bool has_thread_domain() const { return false; }

  /// Like Endpoint::poll(), for all of its endpoints. Completion::endpoint tells them apart.
  virtual std::size_t poll(std::span<Completion> out) = 0;
  /// Like poll(), for receives. With a shared receive queue, they can be polled only here.
  std::size_t poll_receives(std::span<Completion> out) {
    const std::size_t count = reap_receives(out);
    if (shared_depth_ > 0) shared_posted_ -= count;
    return count;
  }
  /// Posts buffers to the shared receive queue, from which a message to any of the endpoints takes
  /// the oldest. Throws Error, with nothing posted, if that would exceed `shared_receives`.
  void post_receives(std::span<const Receive> batch);
  /// Throws CompletionError, which names the endpoint's peer, unless the completion is a success.
  void require_ok(const Completion& completion) const {
    if (completion.status != Status::kOk) [[unlikely]] {
      endpoints_[completion.endpoint]->require_ok(completion);
    }
  }

 protected:
  explicit EndpointGroup(const GroupOptions& options) : shared_depth_(options.shared_receives) {}

  /// Makes the endpoint the group's next.
  void adopt(std::unique_ptr<Endpoint> endpoint);

 private:
  virtual void submit_receives(std::span<const Receive> batch) = 0;
  virtual std::size_t reap_receives(std::span<Completion> out) = 0;

  std::vector<std::unique_ptr<Endpoint>> endpoints_;
  std::size_t shared_depth_;
  std::size_t shared_posted_ = 0;
};

/// What a remote atomic is atomic against.
enum class Atomicity {
  kNone,     ///< The fabric has no atomics.
  kAdapter,  ///< Atomic among remote atomics through one adapter, but not against the CPU.
  kGlobal,   ///< Atomic against the CPU's atomic instructions too.
};

/// What a fabric promises beyond the contract, and which parts of the contract it cannot keep.
struct Capabilities {
  Atomicity atomicity = Atomicity::kNone;  ///< What its atomics are atomic against.
  bool last_byte_lands_last = false;  ///< Polling a write's last byte proves the rest is there.
  bool write_waits_for_read = false;  ///< A write never overtakes a read, even without a fence.
  bool device_memory = false;         ///< wrap() may be given GPU memory.
  std::size_t max_message = 0;        ///< The most bytes in one request.
  std::size_t max_depth = 0;          ///< The greatest depth of a queue.
  std::size_t max_inline = 0;         ///< The greatest inline size.

  // Promises of the contract that some libfabric providers cannot keep.
  bool passive_target = true;  ///< One-sided requests take nothing from the target's CPU.
  /// If not, the peer buffers an early message, and a send can succeed though its receive fails.
  bool send_waits_for_receive = true;
  bool revoke_fences = true;      ///< If not, an access under way at revoke() may finish.
  bool reset_fences = true;       ///< If not, the old peer's keys are good until revoke().
  bool pipelines_atomics = true;  ///< If not, ordered atomics go one at a time.
  /// If not, a write's data may land a second time, over what a later write has put there.
  bool writes_land_once = true;
  /// If not, an access out of bounds or without the right may succeed.
  bool checks_access = true;
  /// If not, a write or atomic that is reported as flushed may have taken effect.
  bool stops_at_errors = true;

  // What only some back ends have.
  bool datagrams = false;  ///< Endpoints may have Transport::kUd.
  /// A poll of an EndpointGroup costs the same at any size. If not, it visits the endpoints in
  /// turn.
  bool shared_completions = false;
  std::size_t max_shared_receives = 0;  ///< The greatest depth of a shared receive queue.
  /// A reliable connection has the settings `mtu`, `outstanding_reads`, `ack_timeout` and
  /// `retry_count`.
  bool connection_settings = false;
  std::size_t max_mtu = 0;                ///< The port's MTU, in bytes.
  std::size_t max_outstanding_reads = 0;  ///< The most that `outstanding_reads` may be.
  std::size_t max_retry_count = 0;        ///< The most that `retry_count` may be.
};

/// What peers may do to a region.
struct Access {
  bool read = true;    ///< Peers may read it.
  bool write = true;   ///< Peers may write it.
  bool atomic = true;  ///< Peers may use atomics on it.
  /// PCIe may reorder the adapter's writes, which some hosts need for full bandwidth. Only a
  /// completion then shows that data has landed, never the data itself.
  bool relaxed_ordering = false;
};
/// The access of a region that is only a local buffer.
inline constexpr Access kNoRemoteAccess{false, false, false};
/// The same, for a buffer whose data only a completion announces, so that PCIe may reorder its
/// writes.
inline constexpr Access kRelaxedLocalAccess{false, false, false, true};

/// Writable memory that the caller owns, and keeps mapped for the life of the region.
struct ExternalMemory {
  std::span<std::byte> bytes;  ///< The memory.
  /// The file or DAX device of which `bytes` is a shared mapping, or with `on_gpu` a dma-buf.
  /// shm needs one. The caller may close it after wrap().
  int fd = -1;
  std::uint64_t offset = 0;           ///< Where `bytes` starts in that file.
  std::size_t alignment = kHugePage;  ///< The file maps only in multiples of this.
  bool on_gpu = false;                ///< Whether `bytes` is a GPU's memory.
};

/// Registered memory. Destroying it revokes it. Any thread may use it.
class Region {
 public:
  Region(const Region&) = delete;
  Region& operator=(const Region&) = delete;
  virtual ~Region() = default;

  /// Shuts peers out: once this returns, none is touching the memory and none can. The memory stays
  /// mapped. Throws Timeout if a peer is stopped in the middle of an access, and Error if
  /// Fencing::kWaived has left the fabric unable to shut peers out.
  virtual void revoke() = 0;

  /// The memory.
  [[nodiscard]] std::span<std::byte> bytes() const { return bytes_; }
  /// Its first byte.
  [[nodiscard]] std::byte* data() const { return bytes_.data(); }
  /// What a peer needs to reach it.
  [[nodiscard]] const RemoteRegion& remote() const { return remote_; }
  /// A part of the region for a request. Throws Error if that part is not inside it.
  [[nodiscard]] LocalBuffer slice(std::size_t offset, std::size_t length) const {
    if (offset > bytes_.size() || length > bytes_.size() - offset || length > UINT32_MAX)
        [[unlikely]] {
      throw Error("{} bytes at {} are outside a region of {}", length, offset, bytes_.size());
    }
    return {bytes_.data() + offset, static_cast<std::uint32_t>(length), local_key_};
  }
  /// The pages that Fabric::allocate() took. They are empty if the region wraps the caller's
  /// memory.
  [[nodiscard]] const Pages& pages() const { return pages_; }

 protected:
  Region(std::span<std::byte> bytes, std::uint64_t local_key, RemoteRegion remote)
      : bytes_(bytes), local_key_(local_key), remote_(remote) {}

 private:
  friend class Fabric;

  std::span<std::byte> bytes_;
  std::uint64_t local_key_;
  RemoteRegion remote_;
  Pages pages_;
};

/// The pages that memory is made of.
enum class PageSize {
  kBase,  ///< The system's smallest.
  kHuge,  ///< Reserved huge pages if there are any, and otherwise transparent ones.
};

/// What a fabric runs on.
struct Identity {
  std::string backend;                      ///< One of shm, hostile, verbs and ofi.
  Fidelity fidelity = Fidelity::kSoftware;  ///< What its times are worth.
  std::string adapter;                      ///< NAME:PORT:GID, a libfabric domain, or empty.
  std::optional<int> numa;                  ///< The adapter's NUMA node, if it has one.
  std::string provider;                     ///< The provider of ofi, with the layers over it.
  /// The operations that the adapter lacks, and that its library does with the CPU. `fidelity` does
  /// not hold for them.
  std::vector<Opcode> emulated;
  /// Sentences for a reader of its times, such as which of the provider's settings are in force.
  std::vector<std::string> notes;
};

/// One adapter, or its stand-in. Any thread may use it. It must outlive all that it makes.
class Fabric {
 public:
  Fabric(const Fabric&) = delete;
  Fabric& operator=(const Fabric&) = delete;
  virtual ~Fabric() = default;

  /// What it runs on.
  [[nodiscard]] const Identity& identity() const { return identity_; }
  /// What it promises.
  [[nodiscard]] const Capabilities& capabilities() const { return capabilities_; }

  /// Allocates zeroed and registered memory, on huge pages where there are any, and on the NUMA
  /// node that reserve_on_node() takes. Throws Error or Unavailable, naming the limit, if the
  /// memory cannot be had or locked.
  std::unique_ptr<Region> allocate(std::size_t bytes, Access access = {},
                                   std::optional<int> node = {});
  /// Registers memory that the caller owns. Throws as allocate() does, and if the back end cannot
  /// use such memory.
  std::unique_ptr<Region> wrap(const ExternalMemory& memory, Access access = {});
  /// Allocates memory of the kind that allocate() uses, without registering it.
  [[nodiscard]] virtual Pages reserve(std::size_t bytes, PageSize size) const = 0;
  /// Does reserve() with pages of this NUMA node, as far as it has free ones. By default the node
  /// is the adapter's, unless the calling thread has a memory policy of its own, as under numactl.
  /// Throws Unavailable if a node is given that the thread may not use.
  [[nodiscard]] Pages reserve_on_node(std::size_t bytes, PageSize size,
                                      std::optional<int> node = {}) const;

  /// Makes an endpoint that is not yet connected. Throws Unavailable if the options exceed
  /// capabilities().
  std::unique_ptr<Endpoint> create_endpoint(const EndpointOptions& options = {});
  /// Makes a group of endpoints that are not yet connected. Throws as create_endpoint() does, and
  /// Unavailable, naming the limit, if the adapter cannot hold so many.
  std::unique_ptr<EndpointGroup> create_group(const GroupOptions& options);
  /// Gives the `mtu`, `outstanding_reads`, `ack_timeout` and `retry_count` of `settings` to every
  /// later endpoint that leaves them empty. Call it before other threads use the fabric. Throws
  /// Unavailable if the fabric lacks a setting, or does not allow its value.
  void set_default_settings(const EndpointOptions& settings);

 protected:
  Fabric() = default;

  Identity identity_;
  Capabilities capabilities_;

 private:
  virtual std::unique_ptr<Region> register_memory(const ExternalMemory& memory, Access access) = 0;
  virtual std::unique_ptr<Endpoint> make_endpoint(const EndpointOptions& options) = 0;
  /// By default, a group polls endpoints from make_endpoint() in turn.
  virtual std::unique_ptr<EndpointGroup> make_group(const GroupOptions& options);
  [[nodiscard]] EndpointOptions with_default_settings(EndpointOptions options) const;

  EndpointOptions default_settings_;
};

/// A GPU whose memory is to be registered.
struct Gpu {
  int index = 0;        ///< Its number among its vendor's devices.
  bool is_amd = false;  ///< Whether it is reached through HIP, and not CUDA.
};

/// Whether a program needs Region::revoke() to shut peers out. Slingshot's fastest keys outlive
/// their regions, so there it must be settled before the fabric is opened.
enum class Fencing {
  kRequired,  ///< A key ends with its region.
  /// A key may outlive its region and reach beyond it. Where it does, revoke() throws.
  kWaived,
};

/// Which fabric to open. A field whose comment starts with a back end's name is ignored by the
/// others.
struct Options {
  /// Whether a link is modelled over shared memory.
  [[nodiscard]] bool models_link() const { return link_latency > 0 || link_bandwidth > 0; }

  /// auto, shm, verbs, ofi or hostile. auto is verbs or ofi on a hardware adapter, else shm.
  std::string backend = "auto";

  /// verbs: NAME[:PORT[:GID]], several of them joined by +, "all" or "auto". ofi: a domain in place
  /// of the device.
  std::string adapter = "auto";
  /// verbs and ofi: the adapters to prefer, each as NAME:PORT or a domain. Of those that the back
  /// end has, "auto" takes the first and "all" takes every one.
  std::vector<std::string> rail;
  std::uint8_t traffic_class = 0;  ///< verbs: the traffic class on RoCE.
  std::uint8_t service_level = 0;  ///< verbs: the service level on InfiniBand.
  std::uint16_t pkey_index = 0;    ///< verbs: the partition's place in the port's table.

  /// ofi: a libfabric provider. Naming one makes auto mean ofi.
  std::string provider = "auto";
  /// ofi: peers are on other hosts. Without it, a provider over IP listens on loopback only.
  bool across_hosts = false;
  /// The GPU whose memory wrap() will be given. verbs and ofi must know of it before they make
  /// endpoints.
  std::optional<Gpu> gpu;
  /// ofi: for how many seconds a peer may accept nothing before it counts as dead.
  double peer_timeout = 10;
  /// ofi: a program that trusts its peers and never calls Region::revoke() may waive fencing.
  Fencing fencing = Fencing::kRequired;
  /// ofi: an idle CPU for the thread that polls whatever its owner does not. Without one, that
  /// thread shares the CPUs of the thread that opens the fabric.
  std::optional<int> progress_cpu;

  /// shm: the one-way delay of a modelled link, in seconds. Zero is none.
  double link_latency = 0;
  /// shm: the bandwidth of a modelled link, in bytes per second. Zero is no limit.
  double link_bandwidth = 0;
  /// shm: how long revoke() and reset() wait for a peer that is stopped in mid-access.
  double revoke_timeout = 10;

  /// hostile: the seed from which it draws its delays and reorderings.
  std::uint64_t seed = 1;
};

/// Throws InputError if the options contradict each other, on any machine.
void validate(const Options& options);

/// One fabric for each adapter that the options name, chosen for the calling thread's NUMA node.
/// Throws Unavailable, with the remedy, if what is asked for by name is missing.
std::vector<std::unique_ptr<Fabric>> open_all(const Options& options);

/// Opens the one fabric that the options name. Throws as open_all() does, and InputError if they
/// name several adapters.
std::unique_ptr<Fabric> open(const Options& options = {});

/// The NUMA node to run on, so as to be near the adapter that these options would open.
std::optional<int> nearest_node(const Options& options);

}  // namespace hetbench::fabric

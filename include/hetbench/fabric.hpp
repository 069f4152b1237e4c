#pragma once

#include <array>
#include <cstddef>
#include <cstdint>
#include <memory>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include <hetbench/clock.hpp>
#include <hetbench/detail/pages.hpp>
#include <hetbench/units.hpp>

/// The plain data of the fabric's data path.
namespace hetbench::fabric {

/// Part of a region of this process. The region must outlive every request that uses it.
struct LocalBuffer {
  std::byte* data = nullptr;
  std::uint32_t length = 0;
  std::uint64_t key = 0;
};

struct RemoteAddress {
  std::uint64_t address = 0;
  std::uint64_t key = 0;
};

/// What a peer needs to reach a region. Send it as bytes.
struct RemoteRegion {
  std::uint64_t address = 0;
  std::uint64_t length = 0;
  std::uint64_t key = 0;

  /// Bounds are the target's to enforce, so this accepts any offset.
  [[nodiscard]] RemoteAddress at(std::uint64_t offset) const { return {address + offset, key}; }
};

enum class Opcode : std::uint8_t {
  kRead,
  kWrite,
  kWriteImmediate,  ///< A write that also completes one of the peer's receives.
  kSend,
  kCompareSwap,  ///< Atomics act on an aligned 8-byte word, and put its old value in `local`.
  kFetchAdd,
};

constexpr bool is_atomic(Opcode opcode) { return opcode >= Opcode::kCompareSwap; }
/// True if data comes back, so that a fence must wait for it.
constexpr bool fetches(Opcode opcode) { return opcode == Opcode::kRead || is_atomic(opcode); }

struct Request {
  Opcode opcode = Opcode::kRead;
  LocalBuffer local;
  RemoteAddress remote;
  std::uint64_t id = 0;       ///< Comes back in the completion.
  std::uint64_t operand = 0;  ///< The addend, or the value to swap in.
  std::uint64_t expected = 0;
  std::uint32_t immediate = 0;
  /// Without a completion of its own, a request holds its queue slot until a later one is polled.
  bool signalled = true;
  /// Waits for earlier reads and atomics. Without it, a write may overtake a read.
  bool fence = false;
};

struct Receive {
  LocalBuffer local;
  std::uint64_t id = 0;
};

enum class Status : std::uint8_t {
  kOk,
  kRemoteAccess,    ///< Out of bounds, not permitted, or revoked.
  kInvalidRequest,  ///< Such as a message longer than its receive.
  kUnreachable,     ///< The peer is dead, or its endpoint was reset or has failed.
  kFlushed,         ///< Abandoned because an earlier request failed.
  kLocalAccess,
  kDeviceError,
};

std::string_view to_string(Status status);

struct Completion {
  std::uint64_t id = 0;
  std::uint32_t length = 0;  ///< This and the two below are set for receives.
  std::uint32_t immediate = 0;
  bool has_immediate = false;
  Status status = Status::kOk;
};

/// The same on every back end for the same work.
struct Counters {
  std::uint64_t requests = 0;
  /// One for each batch, and one more for each fence in it that has something to wait for.
  std::uint64_t round_trips = 0;
  std::uint64_t bytes_out = 0;  ///< Payload of writes and sends.
  std::uint64_t bytes_in = 0;   ///< Payload of reads, atomics and receives.

  Counters operator-(const Counters& earlier) const {
    return {requests - earlier.requests, round_trips - earlier.round_trips,
            bytes_out - earlier.bytes_out, bytes_in - earlier.bytes_in};
  }
};

/// Opaque bytes that let another endpoint connect. Carry them by any means.
using Address = std::string;

struct EndpointOptions {
  std::size_t send_depth = 128;
  std::size_t receive_depth = 128;
  std::size_t inline_limit = 64;  ///< A wish; Endpoint::inline_limit() is what was granted.
  /// Without it, requests other than sends may take effect in any order, though they still complete
  /// in order. That keeps many in flight on a network that has no order of its own.
  bool ordered = true;
};

/// A request completed with an error.
class CompletionError : public Error {
 public:
  CompletionError(Status status, std::string_view peer)
      : Error("a request to {} failed: {}", peer, to_string(status)), status_(status) {}
  [[nodiscard]] Status status() const { return status_; }

 private:
  Status status_;
};

/// One end of a reliable, ordered connection: a queue pair. One thread at a time may use it.
///
/// Requests complete in order. A back end may need polls to make progress, so keep polling while
/// any request is outstanding. The first error completes its request, signalled or not, and
/// flushes the rest; both ends must then reset() and connect again.
class Endpoint {
 public:
  Endpoint(const Endpoint&) = delete;
  Endpoint& operator=(const Endpoint&) = delete;
  virtual ~Endpoint() = default;

  [[nodiscard]] virtual Address address() const = 0;
  /// Both ends call this. An endpoint may connect to itself. `peer` is for error messages.
  void connect(const Address& address, std::string peer);
  /// Drops the connection and all queued work, and takes a new address. Once it returns, the old
  /// peer can no longer touch this process's memory through it.
  void reset();

  /// Posts a batch under one doorbell. Throws, with nothing posted, if it exceeds room() or holds
  /// a malformed request.
  void post(std::span<const Request> batch) {
    if (batch.size() == 1) return post(batch.front());
    post_batch(batch);
  }
  void post(const Request& request);
  /// Fills the front of `out`, and returns how much of it.
  std::size_t poll(std::span<Completion> out) {
    const std::size_t count = reap(out);
    for (std::size_t i = 0; i < count; ++i) {
      retired_ = out[i].id + 1;
      out[i].id = ids_[out[i].id & id_mask_];
    }
    return count;
  }
  /// Posts a batch whose last request is signalled, and waits for everything outstanding.
  /// Throws CompletionError or Timeout.
  void execute(std::span<const Request> batch, Deadline deadline);
  void execute(const Request& request, Deadline deadline);

  /// A send waits until its peer has posted a receive. Allowed before connect().
  void post_receives(std::span<const Receive> batch);
  void post_receive(const Receive& receive) { post_receives({&receive, 1}); }
  std::size_t poll_receives(std::span<Completion> out) {
    const std::size_t count = reap_receives(out);
    receives_posted_ -= count;
    for (std::size_t i = 0; i < count; ++i) counters_.bytes_in += out[i].length;
    return count;
  }

  /// Throws CompletionError unless the completion is a success.
  void require_ok(const Completion& completion) const {
    if (completion.status != Status::kOk) [[unlikely]] {
      throw CompletionError(completion.status, peer_);
    }
  }

  [[nodiscard]] std::size_t outstanding() const { return posted_ - retired_; }
  [[nodiscard]] std::size_t room() const { return options_.send_depth - outstanding(); }
  [[nodiscard]] const EndpointOptions& options() const { return options_; }
  /// Writes and sends up to this length are copied when posted, which frees their buffer at once.
  [[nodiscard]] std::size_t inline_limit() const { return options_.inline_limit; }
  [[nodiscard]] const Counters& counters() const { return counters_; }
  [[nodiscard]] const std::string& peer() const { return peer_; }

 protected:
  Endpoint(const EndpointOptions& options, std::size_t max_message);

  void limit_inline(std::size_t granted);
  [[nodiscard]] bool goes_inline(const Request& request) const {
    return !fetches(request.opcode) && request.local.length <= options_.inline_limit;
  }

 private:
  virtual void establish(const Address& address) = 0;
  virtual void renew() = 0;
  /// Requests are numbered from `first`, and reap() gives that number as a completion's id.
  virtual void submit(std::span<const Request> batch, std::uint64_t first) = 0;
  virtual void submit_one(const Request& request, std::uint64_t number) {
    submit({&request, 1}, number);
  }
  /// A back end that can finish a request on the spot spares execute() the completion queue.
  /// False, with nothing done, if it cannot.
  virtual bool perform_at_once(const Request& /*request*/) { return false; }
  virtual std::size_t reap(std::span<Completion> out) = 0;
  virtual void submit_receives(std::span<const Receive> batch) = 0;
  virtual std::size_t reap_receives(std::span<Completion> out) = 0;

  [[nodiscard]] bool is_well_formed(const Request& request) const {
    return is_atomic(request.opcode) ? request.local.length == 8 && request.remote.address % 8 == 0
                                     : request.local.length <= max_message_;
  }
  void post_batch(std::span<const Request> batch);
  void count_one(const Request& request) {
    ++counters_.requests;
    ++counters_.round_trips;
    (fetches(request.opcode) ? counters_.bytes_in : counters_.bytes_out) += request.local.length;
  }
  [[noreturn]] void refuse(std::span<const Request> batch) const;

  EndpointOptions options_;
  std::size_t max_message_;
  std::vector<std::uint64_t> ids_;
  std::uint64_t id_mask_;
  std::uint64_t posted_ = 0;
  std::uint64_t retired_ = 0;
  std::size_t receives_posted_ = 0;
  bool connected_ = false;
  Counters counters_;
  std::string peer_;
};

[[gnu::always_inline]] inline void Endpoint::post(const Request& request) {
  if (!connected_ || room() == 0 || !is_well_formed(request)) [[unlikely]] {
    refuse({&request, 1});
  }
  submit_one(request, posted_);
  ids_[posted_++ & id_mask_] = request.id;
  count_one(request);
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
  explicit Poster(Endpoint& endpoint);

  /// Overwrites `signalled` in the batch, which may fill at most half the send queue.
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

  void post(Request& request, Deadline deadline) { post({&request, 1}, deadline); }

  /// Call while waiting for anything that depends on the posted requests.
  void progress() {
    const std::size_t count = endpoint_->poll(completions_);
    for (std::size_t i = 0; i < count; ++i) endpoint_->require_ok(completions_[i]);
  }

  /// Waits until everything posted has completed.
  void drain(Deadline deadline);

 private:
  void make_room(std::size_t requests, Deadline deadline);

  Endpoint* endpoint_;
  std::size_t signal_every_;
  std::size_t unsignalled_ = 0;
  std::array<Completion, 4> completions_;
};

enum class Atomicity {
  kNone,
  kAdapter,  ///< Atomic among remote atomics through one adapter, but not against the CPU.
  kGlobal,   ///< Atomic against the CPU's atomic instructions too.
};

struct Capabilities {
  Atomicity atomicity = Atomicity::kNone;
  bool last_byte_lands_last = false;  ///< Polling a write's last byte proves the rest is there.
  bool write_waits_for_read = false;  ///< A write never overtakes a read, even without a fence.
  bool device_memory = false;         ///< wrap() may be given GPU memory.
  std::size_t max_message = 0;
  std::size_t max_depth = 0;
  std::size_t max_inline = 0;

  // Promises of the contract that some libfabric providers cannot keep.
  bool passive_target = true;  ///< One-sided requests take nothing from the target's CPU.
  /// If not, the peer buffers an early message, and a send can succeed though its receive fails.
  bool send_waits_for_receive = true;
  bool revoke_fences = true;      ///< If not, an access under way at revoke() may finish.
  bool reset_fences = true;       ///< If not, the old peer's keys are good until revoke().
  bool pipelines_atomics = true;  ///< If not, ordered atomics go one at a time.
};

/// What peers may do to a region.
struct Access {
  bool read = true;
  bool write = true;
  bool atomic = true;
  /// PCIe may reorder the adapter's writes, which some hosts need for full bandwidth. Only a
  /// completion then shows that data has landed, never the data itself.
  bool relaxed_ordering = false;
};
inline constexpr Access kNoRemoteAccess{false, false, false};

/// Writable memory that the caller owns, and keeps mapped for the life of the region.
struct ExternalMemory {
  std::span<std::byte> bytes;
  /// The file or DAX device of which `bytes` is a shared mapping, or with `on_gpu` a dma-buf.
  /// shm needs one. The caller may close it after wrap().
  int fd = -1;
  std::uint64_t offset = 0;           ///< Of `bytes` in that file.
  std::size_t alignment = kHugePage;  ///< The file maps only in multiples of this.
  bool on_gpu = false;
};

/// Registered memory. Destroying it revokes it.
class Region {
 public:
  Region(const Region&) = delete;
  Region& operator=(const Region&) = delete;
  virtual ~Region() = default;

  /// Once this returns, no peer is touching the memory and none can. The memory stays mapped.
  virtual void revoke() = 0;

  [[nodiscard]] std::span<std::byte> bytes() const { return bytes_; }
  [[nodiscard]] std::byte* data() const { return bytes_.data(); }
  [[nodiscard]] const RemoteRegion& remote() const { return remote_; }
  /// Throws if that is not inside the region.
  [[nodiscard]] LocalBuffer slice(std::size_t offset, std::size_t length) const {
    if (offset > bytes_.size() || length > bytes_.size() - offset || length > UINT32_MAX)
        [[unlikely]] {
      throw Error("{} bytes at {} are outside a region of {}", length, offset, bytes_.size());
    }
    return {bytes_.data() + offset, static_cast<std::uint32_t>(length), local_key_};
  }
  /// Empty for a region that wraps the caller's memory.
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

struct Identity {
  std::string backend;
  Fidelity fidelity = Fidelity::kSoftware;
  std::string adapter;  ///< NAME:PORT:GID, a libfabric domain, or empty.
  std::optional<int> numa;
  std::string provider;  ///< Of ofi, with the layers over it.
};

/// One adapter, or its stand-in. Any thread may use it. It must outlive its regions and endpoints.
class Fabric {
 public:
  Fabric(const Fabric&) = delete;
  Fabric& operator=(const Fabric&) = delete;
  virtual ~Fabric() = default;

  [[nodiscard]] const Identity& identity() const { return identity_; }
  [[nodiscard]] const Capabilities& capabilities() const { return capabilities_; }

  /// Zeroed and registered, on huge pages where there are any.
  std::unique_ptr<Region> allocate(std::size_t bytes, Access access = {});
  std::unique_ptr<Region> wrap(const ExternalMemory& memory, Access access = {});
  /// Unregistered memory of the kind that allocate() uses.
  [[nodiscard]] virtual Pages reserve(std::size_t bytes, bool huge) const = 0;

  std::unique_ptr<Endpoint> create_endpoint(const EndpointOptions& options = {});

 protected:
  Fabric() = default;

  Identity identity_;
  Capabilities capabilities_;

 private:
  virtual std::unique_ptr<Region> register_memory(const ExternalMemory& memory, Access access) = 0;
  virtual std::unique_ptr<Endpoint> make_endpoint(const EndpointOptions& options) = 0;
};

struct Gpu {
  int index = 0;
  bool is_amd = false;
};

struct Options {
  [[nodiscard]] bool models_link() const { return link_latency > 0 || link_bandwidth > 0; }

  /// auto, shm, verbs, ofi or hostile. auto is verbs or ofi on a hardware adapter, else shm.
  std::string backend = "auto";

  /// verbs: see AdapterWish. ofi: a domain in place of the device.
  std::string adapter = "auto";
  std::uint8_t traffic_class = 0;
  std::uint8_t service_level = 0;
  std::uint16_t pkey_index = 0;

  /// ofi: a libfabric provider. Naming one makes auto mean ofi.
  std::string provider = "auto";
  /// ofi: peers are on other hosts. Without it, a provider over IP listens on loopback only.
  bool across_hosts = false;
  /// ofi: the GPU whose memory wrap() will be given.
  std::optional<Gpu> gpu;
  /// ofi: for how many seconds a peer may accept nothing before it counts as dead.
  double peer_timeout = 10;

  /// shm: a link to model, in seconds one way and in bytes per second. Zero is no limit.
  double link_latency = 0;
  double link_bandwidth = 0;
  /// shm: how long revoke() and reset() wait for a peer that is stopped in mid-access.
  double revoke_timeout = 10;

  /// hostile: the seed of its mischief, and whether it also damages data, which no real fabric
  /// does. That is for testing that a check can fail.
  std::uint64_t seed = 1;
  bool corrupt = false;
};

/// Throws InputError if the options contradict each other, on any machine.
void validate(const Options& options);

/// One fabric for each adapter that the options name, chosen for the calling thread's NUMA node.
/// Throws Unavailable, with the remedy, if what is asked for by name is missing.
std::vector<std::unique_ptr<Fabric>> open_all(const Options& options);

/// For options that name a single adapter.
std::unique_ptr<Fabric> open(const Options& options = {});

/// The NUMA node to run on, so as to be near the adapter that these options would open.
std::optional<int> nearest_node(const Options& options);

}  // namespace hetbench::fabric

#pragma once

#include <cstddef>
#include <cstdint>

#include <hetbench/kernel.hpp>

/// GICC's device API: what a kernel includes in order to put, get, signal and synchronize. nvcc and
/// hipcc compile this header too. The host's API is in <hetbench/gicc.hpp>. Link `hetbench::gicc`,
/// and add the file that defines the kernel with `hetbench_kernels()`.
///
/// Nothing here throws. When a kernel fails, Runtime::run() throws on the host.
namespace hetbench::gicc {

/// A position in a window, in bytes. The same offset names the same place on every rank.
using Offset = std::uint64_t;

/// The index of a signal or batch that does not exist.
inline constexpr std::uint32_t kNone = UINT32_MAX;
/// One put or get moves at most this many bytes.
inline constexpr std::uint64_t kMaxTransferBytes = std::uint64_t{1} << 30;
/// The payload of an active message has at most this many bytes.
inline constexpr std::uint32_t kMaxMessageBytes = 8192;

/// A 64-bit word in the window that one peer raises and that kernels wait on. Plan::add_signal()
/// makes one.
struct Signal {
  /// Returns false for a default Signal, which stands for no signal.
  [[nodiscard]] HETBENCH_PORTABLE bool exists() const { return index != kNone; }

  Offset offset = 0;            ///< The word is at this position in the window.
  std::uint32_t index = kNone;  ///< A plan numbers its signals from 0, and errors give this number.
};

/// A handle of the transfers that one trigger releases together. Plan::add_batch() makes one. Each
/// trigger of a batch is an epoch. Epochs count from 1, and go on from one run to the next.
struct Batch {
  std::uint32_t index = kNone;  ///< A plan numbers its batches from 0, and errors give this number.
};

/// What an Operation does. A planned Transfer is always a put or a get.
enum class Verb : std::uint32_t {
  kPut,      ///< Copies bytes from this rank's window to the peer's.
  kGet,      ///< Copies bytes from the peer's window to this rank's.
  kWait,     ///< Waits until this rank's `signal` is at least `value`.
  kQuiet,    ///< Waits until this rank's puts and gets are complete.
  kBarrier,  ///< Waits until all ranks have entered the barrier.
};

/// One act of communication. The host gives these to Runtime::command(); a kernel calls Link.
struct Operation {
  Verb verb = Verb::kPut;   ///< This says what to do.
  std::uint32_t peer = 0;   ///< This is the other rank of a put or get.
  Offset local = 0;         ///< The bytes start here in this rank's window.
  Offset remote = 0;        ///< The bytes start here in the peer's window.
  std::uint64_t bytes = 0;  ///< This may be 0, for a put that only signals.
  Signal signal;            ///< A put sets this at the peer, once the bytes are there.
  std::uint64_t value = 0;  ///< The signal is set to this, or awaited until it reaches this.
};

/// A planned put or get, which is made each time that its batch is triggered.
struct Transfer {
  /// Returns the operation that this transfer makes in that epoch.
  [[nodiscard]] HETBENCH_PORTABLE Operation in_epoch(std::uint64_t epoch) const {
    const std::uint64_t turn = (epoch - 1) & (turns - 1);
    return {verb, peer, local + turn * stride, remote + turn * stride, bytes, signal, epoch};
  }

  Verb verb = Verb::kPut;   ///< This is kPut or kGet.
  std::uint32_t peer = 0;   ///< This is the other rank, which may be this one.
  Offset local = 0;         ///< The bytes start here in this rank's window.
  Offset remote = 0;        ///< The bytes start here in the peer's window.
  std::uint64_t bytes = 0;  ///< This may be 0, for a put that only signals.
  /// A put may name a signal, which is set to the epoch at the peer once the bytes are there.
  Signal signal;
  /// Successive epochs cycle through this many buffers at both ends. It must be a power of two.
  std::uint64_t turns = 1;
  std::uint64_t stride = 0;  ///< Those buffers are this many bytes apart.
};

/// The header of an active message.
struct Message {
  /// A message carries this many arguments.
  static constexpr unsigned kArguments = 6;

  std::uint64_t sequence = 0;  ///< Link::send() numbers the messages to each peer here, from 1.
  std::uint16_t handler = 0;   ///< The sender chooses this, and the receiver dispatches on it.
  std::uint16_t source = 0;    ///< Link::send() sets this to the sender's rank.
  std::uint32_t bytes = 0;     ///< The payload is this long, at most Plan::message_bytes.
  std::uint64_t arguments[kArguments] = {};  ///< These arrive as they were sent.
};
static_assert(sizeof(Message) == 64);

}  // namespace hetbench::gicc

// Link is built on this header, which in turn needs the types above.
#include <hetbench/detail/gicc_issuer.hpp>

namespace hetbench::gicc {

/// A block's handle for communication, which each function of a Program is given.
///
/// All threads of the block make each call together, outside any Block::phase(). One block at a
/// time may use a given batch or partner. In mode direct, one block at a time may use a given peer
/// or call quiet(). A call returns false if it timed out, was misused or the run was aborted. From
/// then on every call does nothing and returns false, and the kernel ends with its step.
///
/// In modes host and mpi the host communicates after the step has ended. A program for all modes
/// therefore relies on a wait, a quiet or a barrier only from the next step on.
template <class BlockType>
class Link {
 public:
  /// The type of `block`, which differs between a GPU and the host device.
  using Block = BlockType;

  /// Returns this rank's number in its group.
  [[nodiscard]] HETBENCH_KERNEL_CODE std::uint32_t rank() const { return context_.rank; }
  /// Returns the number of ranks.
  [[nodiscard]] HETBENCH_KERNEL_CODE std::uint32_t ranks() const { return context_.ranks; }
  /// Returns false once any call has failed.
  [[nodiscard]] HETBENCH_KERNEL_CODE bool ok() const { return ok_; }
  /// Returns true if one launch runs all steps, which is so in all modes but host and mpi.
  [[nodiscard]] HETBENCH_KERNEL_CODE bool is_resident() const { return context_.resident; }

  /// Returns the address of an offset in this rank's window.
  template <class T>
  [[nodiscard]] HETBENCH_KERNEL_CODE T* at(Offset offset) const {
    return reinterpret_cast<T*>(context_.window + offset);
  }

  /// Runs `work()` on one thread of the block, between two barriers of the block's threads.
  template <class Work>
  HETBENCH_KERNEL_CODE void once(Work work) {
    on_one_thread([&] {
      work();
      return true;
    });
  }

  /// Starts a copy from this rank's window to the peer's. The source must stay unchanged until
  /// quiet() has returned. It needs Plan::unplanned.
  HETBENCH_KERNEL_CODE bool put(std::uint32_t peer, Offset to, Offset from, std::uint64_t bytes) {
    return start({Verb::kPut, peer, from, to, bytes});
  }
  /// Starts a copy from the peer's window to this rank's. The bytes are there once quiet() has
  /// returned. It needs Plan::unplanned.
  HETBENCH_KERNEL_CODE bool get(std::uint32_t peer, Offset to, Offset from, std::uint64_t bytes) {
    return start({Verb::kGet, peer, to, from, bytes});
  }
  /// Starts a put() that then sets the peer's signal to `value`. Whoever sees that value sees the
  /// bytes too. The values of one signal must rise. It needs Plan::unplanned.
  HETBENCH_KERNEL_CODE bool put_signal(std::uint32_t peer, Offset to, Offset from,
                                       std::uint64_t bytes, Signal signal, std::uint64_t value) {
    return start({Verb::kPut, peer, from, to, bytes, signal, value});
  }

  /// Starts the batch's transfers, as its next epoch. This is the paper's `gicc_trigger`.
  HETBENCH_KERNEL_CODE bool trigger(Batch batch) { return trigger_up_to(batch, UINT64_MAX); }
  /// Returns the batch's latest epoch, which is how often it has been triggered.
  [[nodiscard]] HETBENCH_KERNEL_CODE std::uint64_t epoch(Batch batch) const {
    return gpu::load_relaxed(&context_.batches[batch.index].epoch);
  }

  /// Waits until all that this rank has started is complete: sources may be reused, gets have
  /// landed, and puts without a signal have arrived.
  HETBENCH_KERNEL_CODE bool quiet() {
    return on_one_thread([&] { return issuer().quiet(); });
  }
  /// Waits until the signal is at least `value`. This is the paper's `gicc_wait_until`.
  HETBENCH_KERNEL_CODE bool wait(Signal signal, std::uint64_t value) {
    return on_one_thread([&] { return issuer().wait(signal, value); });
  }

  /// Waits until one block of every rank has called it. It is a dissemination barrier, and does not
  /// wait for transfers. This is the paper's `gicc_barrier_all`.
  HETBENCH_KERNEL_CODE bool barrier() { return enter_barrier() && leave_barrier(); }
  /// Does the first half of barrier(), which waits for no peer.
  HETBENCH_KERNEL_CODE bool enter_barrier() {
    return on_one_thread([&] {
      if (!context_.resident) return issuer().command({.verb = Verb::kBarrier});
      return context_.barrier_rounds == 0 || issuer().trigger({context_.first_barrier_batch}, 0);
    });
  }
  /// Does the second half of barrier(). It must follow enter_barrier().
  HETBENCH_KERNEL_CODE bool leave_barrier() {
    return on_one_thread([&] {
      for (std::uint32_t round = 0; round < context_.barrier_rounds && context_.resident; ++round) {
        const Batch batch{context_.first_barrier_batch + round};
        if (round > 0 && !issuer().trigger(batch, 0)) return false;
        const Signal signal =
            context_.transfers[context_.batches[batch.index].first_transfer].signal;
        if (!issuer().wait(signal, epoch(batch))) return false;
      }
      return true;
    });
  }

  /// Waits until the peer's ring has room for another message. The peer returns credits for half of
  /// its ring at a time.
  HETBENCH_KERNEL_CODE bool await_room(std::uint32_t peer) {
    return has_channel(peer) && wait(context_.channels[peer].credited, credits_needed(peer));
  }

  /// Sends an active message to one of Plan::partners, with `message.bytes` bytes from `payload`,
  /// which may be reused at once. A resident kernel waits for room at the peer. Any other must have
  /// called await_room() in an earlier step.
  HETBENCH_KERNEL_CODE bool send(std::uint32_t peer, const Message& message, Offset payload = 0) {
    if (!has_channel(peer)) return false;
    const detail::Channel& channel = context_.channels[peer];
    const bool has_room = on_one_thread([&] {
      if (message.bytes > context_.message_bytes || !is_inside(payload, message.bytes)) {
        return detail::report_fault(context_, {detail::Fault::kOutsideWindow, peer, message.bytes});
      }
      if (context_.resident) return issuer().wait(channel.credited, credits_needed(peer));
      return detail::has_reached(issuer().value_of(channel.credited), credits_needed(peer)) ||
             detail::report_fault(context_, {detail::Fault::kNoRoom, peer});
    });
    if (!has_room) return false;
    const std::uint64_t sent = epoch(channel.send);
    Message* const slot = message_in(channel.outbox, sent);
    copy(reinterpret_cast<std::byte*>(slot + 1), at<std::byte>(payload), message.bytes);
    once([&] {
      // The copy goes field by field, since hipcc spills a struct that is copied whole to memory.
      HETBENCH_UNROLL
      for (unsigned i = 0; i < Message::kArguments; ++i) slot->arguments[i] = message.arguments[i];
      slot->handler = message.handler;
      slot->bytes = message.bytes;
      slot->sequence = sent + 1;
      slot->source = static_cast<std::uint16_t>(rank());
    });
    return trigger_up_to(channel.send, sizeof(Message) + message.bytes);
  }

  /// Waits until receive() has a message from that peer.
  HETBENCH_KERNEL_CODE bool await_message(std::uint32_t peer) {
    return has_channel(peer) && wait(context_.channels[peer].arrived,
                                     gpu::load_relaxed(&context_.channels[peer].received) + 1);
  }

  /// If the peer's next message has arrived, all threads run `handle(const Message&, const
  /// std::byte* payload)` and it returns true. Otherwise it returns false at once, and ok() stays
  /// true. The payload is valid only during the handler.
  template <class Handler>
  HETBENCH_KERNEL_CODE bool receive(std::uint32_t peer, Handler handle) {
    if (!has_channel(peer)) return false;
    detail::Channel& channel = context_.channels[peer];
    const std::uint64_t read = gpu::load_relaxed(&channel.received);
    if (!block.ask(
            [&] { return detail::has_reached(issuer().value_of(channel.arrived), read + 1); })) {
      return false;
    }
    const Message* const message = message_in(channel.inbox, read);
    handle(*message, reinterpret_cast<const std::byte*>(message + 1));
    return on_one_thread([&] {
      gpu::store_relaxed(&channel.received, read + 1);
      const bool frees_half =
          ((read + 1 - context_.origin) & (context_.message_slots / 2 - 1)) == 0;
      return !frees_half || issuer().trigger(channel.credit, 0);
    });
  }

  /// Triggers the batch once blocks 0 to `blocks - 1` have all called this, each once in a step.
  /// They share the copying to mapped peers, since one block alone cannot fill a link.
  HETBENCH_KERNEL_CODE void trigger_together(Batch batch, unsigned blocks) {
    detail::KernelState& state = *context_.state;
    const bool shares = blocks > 1 && context_.batches[batch.index].mapped_bytes >= kSharedCopy;
    if (shares) {
      sync_blocks(&state.trigger_arrivals, &state.trigger_generation, blocks, [] {});
      copy_share(batch, UINT64_MAX, index, blocks);
      once([] { gpu::fence<gpu::Scope::kSystem>(); });
    }
    if (!arrives_last(&state.trigger_arrivals, blocks)) return;
    if (!shares) copy_share(batch, UINT64_MAX, 0, 1);
    on_one_thread([&] { return issuer().trigger(batch, UINT64_MAX); });
  }

  /// Runs `work()`, and leaves its time out of Timing::computing.
  template <class Work>
  HETBENCH_KERNEL_CODE void communicate(Work work) {
    compute_start_ -= Block::ticks();
    work();
    compute_start_ += Block::ticks();
  }

  /// This is the block that the code runs in, for Block::phase() and the like.
  Block& block;
  const unsigned index;  ///< This is the block's index in the launch.

 private:
  template <class Program>
  friend struct Steps;

  /// From this many bytes on, sharing a copy among blocks is worth a barrier between them.
  static constexpr std::uint64_t kSharedCopy = 16384;

  HETBENCH_KERNEL_CODE Link(Block& own, const detail::Context& context, unsigned own_index)
      : block(own), index(own_index), context_(context) {}

  [[nodiscard]] HETBENCH_KERNEL_CODE detail::Issuer<Block> issuer() const {
    return detail::Issuer<Block>(context_);
  }

  HETBENCH_KERNEL_CODE void sync_threads() const {
    if constexpr (!Block::kVectorized) block.phase([](unsigned /*thread*/) {});
  }

  template <class Work>
  HETBENCH_KERNEL_CODE bool on_one_thread(Work work) {
    sync_threads();
    ok_ = ok_ && block.ask(work);
    return ok_;
  }

  HETBENCH_KERNEL_CODE bool arrives_last(std::uint64_t* arrivals, unsigned blocks) {
    sync_threads();
    return blocks == 1 || block.ask([&] {
      if (gpu::fetch_add(arrivals, 1) + 1 < blocks) return false;
      gpu::store_relaxed(arrivals, std::uint64_t{0});
      return true;
    });
  }

  /// This is a barrier among blocks, of which the last to arrive runs `last_work()`. The others
  /// wait only in a resident kernel, since elsewhere they may not all be running.
  template <class Work>
  HETBENCH_KERNEL_CODE void sync_blocks(std::uint64_t* arrivals, std::uint64_t* generation,
                                        unsigned blocks, Work last_work) {
    const std::uint64_t next = gpu::load_relaxed(generation) + 1;
    if (!ok_) return;
    if (arrives_last(arrivals, blocks)) {
      last_work();
      if (blocks > 1) once([&] { gpu::store_release<gpu::Scope::kDevice>(generation, next); });
    } else if (is_resident()) {
      on_one_thread([&] {
        return detail::await<Block>(context_, {detail::Fault::kBlocksTimeout}, [&] {
          return detail::has_reached(gpu::load_acquire<gpu::Scope::kDevice>(generation), next);
        });
      });
    }
  }

  HETBENCH_KERNEL_CODE bool refuse(const detail::FaultReport& report) {
    return on_one_thread([&] { return detail::report_fault(context_, report); });
  }

  [[nodiscard]] HETBENCH_KERNEL_CODE bool is_inside(Offset offset, std::uint64_t bytes) const {
    return bytes <= gpu::lesser(context_.window_bytes, kMaxTransferBytes) &&
           offset <= context_.window_bytes - bytes;
  }

  HETBENCH_KERNEL_CODE bool start(const Operation& operation) {
    if (!context_.unplanned) return refuse({detail::Fault::kUnplanned});
    if (operation.peer >= ranks() || !is_inside(operation.local, operation.bytes) ||
        !is_inside(operation.remote, operation.bytes)) {
      return refuse({detail::Fault::kOutsideWindow, operation.peer, operation.bytes});
    }
    sync_threads();
    if (ok_) copy_if_mapped(operation);
    return on_one_thread([&] { return issuer().start(operation); });
  }

  HETBENCH_KERNEL_CODE bool trigger_up_to(Batch batch, std::uint64_t max_bytes) {
    copy_share(batch, max_bytes, 0, 1);
    return on_one_thread([&] { return issuer().trigger(batch, max_bytes); });
  }

  HETBENCH_KERNEL_CODE void copy_share(Batch batch, std::uint64_t max_bytes, unsigned share,
                                       unsigned shares) const {
    const detail::BatchState& state = context_.batches[batch.index];
    sync_threads();
    for (std::uint32_t i = 0; i < state.transfer_count && state.mapped_bytes > 0 && ok_; ++i) {
      Operation operation = context_.transfers[state.first_transfer + i].in_epoch(epoch(batch) + 1);
      operation.bytes = gpu::lesser(operation.bytes, max_bytes);
      if (shares > 1) {
        const auto bytes = static_cast<std::uint32_t>(operation.bytes);
        const std::uint32_t each = gpu::ceil_div(bytes, shares * 128) * 128;
        const std::uint32_t start = gpu::lesser(each * share, bytes);
        operation.local += start;
        operation.remote += start;
        operation.bytes = gpu::lesser(each, bytes - start);
      }
      copy_if_mapped(operation);
    }
  }

  HETBENCH_KERNEL_CODE void copy_if_mapped(const Operation& operation) const {
    std::byte* const theirs = context_.mapped[operation.peer];
    if (theirs == nullptr) return;
    std::byte* const local = at<std::byte>(operation.local);
    std::byte* const remote = theirs + operation.remote;
    const bool gets = operation.verb == Verb::kGet;
    copy(gets ? local : remote, gets ? remote : local, operation.bytes);
  }

  /// The unit of a GPU's copy. It is read field by field, since hipcc spills a struct that is only
  /// ever copied whole to memory.
  struct alignas(16) Pair {
    std::uint64_t low;
    std::uint64_t high;
  };

  HETBENCH_KERNEL_CODE void copy(std::byte* to, const std::byte* from, std::uint64_t bytes) const {
    if (bytes == 0) return;
    if constexpr (Block::kVectorized) {
      if (bytes == 8) {
        memcpy(to, from, 8);
      } else {
        memcpy(to, from, bytes);
      }
    } else {
      const auto both =
          reinterpret_cast<std::uintptr_t>(to) | reinterpret_cast<std::uintptr_t>(from);
      const std::uint64_t vectors = both % sizeof(Pair) == 0 ? bytes / sizeof(Pair) : 0;
      block.phase([&](unsigned thread) {
        // Both loads come before the first store, so that they are in flight together.
        constexpr std::uint64_t kStride = Block::kSize;
        const auto* const source = reinterpret_cast<const Pair*>(from);
        auto* const target = reinterpret_cast<Pair*>(to);
        HETBENCH_ROLLED
        for (std::uint64_t i = thread; i < vectors; i += 2 * kStride) {
          const std::uint64_t other = i + kStride < vectors ? i + kStride : i;
          const Pair first{source[i].low, source[i].high};
          const Pair second{source[other].low, source[other].high};
          target[i] = first;
          target[other] = second;
        }
        HETBENCH_ROLLED
        for (std::uint64_t i = vectors * sizeof(Pair) + thread; i < bytes; i += Block::kSize) {
          to[i] = from[i];
        }
      });
    }
  }

  HETBENCH_KERNEL_CODE bool has_channel(std::uint32_t peer) {
    sync_threads();
    if (peer < ranks() && context_.channels[peer].send.index != kNone) return ok_;
    return refuse({detail::Fault::kNoChannel, peer});
  }

  /// Returns the credits that the next message needs. Each credit frees half of the slots.
  [[nodiscard]] HETBENCH_KERNEL_CODE std::uint64_t credits_needed(std::uint32_t peer) const {
    const std::uint64_t halves =
        (epoch(context_.channels[peer].send) - context_.origin) / (context_.message_slots / 2);
    return context_.origin + (halves > 0 ? halves - 1 : 0);
  }

  [[nodiscard]] HETBENCH_KERNEL_CODE Message* message_in(Offset box, std::uint64_t before) const {
    return at<Message>(box + (before & (context_.message_slots - 1)) *
                                 detail::slot_bytes(context_.message_bytes));
  }

  const detail::Context& context_;
  bool ok_ = true;
  std::uint64_t compute_start_ = 0;
};

/// The base of a user's program, which is a kernel that runs in steps. Derive from it, declare a
/// trivially copyable `struct Arguments`, and write these static function templates, which run in
/// this order in each step:
///
/// - `edges(link, arguments, step)` runs in every block, and does what peers are waiting for.
/// - `interior(link, arguments, step)` runs in every block, and does the rest of the work.
/// - `coordinate(link, arguments, step)` runs in the block that finishes last, and waits for peers.
///
/// Only `coordinate` is required. No block starts a step before the previous step has ended.
struct Program : gpu::KernelDefaults {
  /// Set this to true if the program has `edges`. Modes host and mpi then send what `edges` started
  /// while `interior` runs.
  static constexpr bool kHasEdges = false;
  /// Set this to true to get Timing::computing, at the cost of two clock readings in each step.
  static constexpr bool kComputes = false;

  /// Does nothing, for a program that has no edges.
  template <class Link, class Arguments>
  HETBENCH_KERNEL_CODE static void edges(Link&, const Arguments&, std::uint64_t /*step*/) {}
  /// Does nothing, for a program that has no interior.
  template <class Link, class Arguments>
  HETBENCH_KERNEL_CODE static void interior(Link&, const Arguments&, std::uint64_t /*step*/) {}
};

/// The kernel that runs the program `P`. Define it once, with `HETBENCH_DEFINE_KERNEL("name",
/// hetbench::gicc::Steps<P>)`. Only Runtime::run() launches it.
template <class P>
struct Steps {
  /// A block has this many threads.
  static constexpr unsigned kThreads = P::kThreads;
  /// The compiler leaves room for this many blocks on a compute unit.
  static constexpr unsigned kLeastResident = P::kLeastResident;
  /// This is what a block keeps in shared memory.
  using Shared = typename P::Shared;
  /// The arguments of one launch.
  struct Arguments {
    detail::StepRange range;    ///< The runtime fills this in.
    typename P::Arguments own;  ///< These were given to Runtime::run().
  };

  /// Runs one block through the steps of one launch.
  template <class Block>
  HETBENCH_KERNEL_CODE static void run(Block& block, const Arguments& a, unsigned index) {
    const detail::StepRange& range = a.range;
    detail::KernelState& state = *range.context.state;
    Link<Block> link(block, range.context, index);
    if (link.is_resident()) {
      end_step(link, [&] {
        link.barrier();
        link.once([&] { state.began = Block::ticks(); });
      });
    }
    for (std::uint64_t step = range.first; step < range.first + range.count && link.ok(); ++step) {
      if constexpr (P::kComputes) link.compute_start_ = Block::ticks();
      const auto count_computing = [&] {
        if constexpr (P::kComputes)
          link.once([&] { state.computing += Block::ticks() - link.compute_start_; });
      };
      if (range.part != detail::Part::kRest) P::edges(link, a.own, step);
      if (range.part == detail::Part::kEdges) {
        if (index == 0) count_computing();
        return;
      }
      P::interior(link, a.own, step);
      end_step(link, [&] {
        count_computing();
        P::coordinate(link, a.own, step);
        // A short wait does not read the abort word, so a kernel that never waits long does so
        // here.
        if (step % kStepsBetweenChecks == kStepsBetweenChecks - 1) {
          link.on_one_thread([&] { return gpu::load_relaxed(&range.context.mailbox->abort) == 0; });
        }
      });
    }
    if (index != 0 || !link.is_resident()) return;
    link.once([&] { state.ended = Block::ticks(); });
    link.quiet();
  }

 private:
  static constexpr std::uint64_t kStepsBetweenChecks = 256;

  template <class Block, class Work>
  HETBENCH_KERNEL_CODE static void end_step(Link<Block>& link, Work last_work) {
    detail::KernelState& state = *link.context_.state;
    const unsigned blocks = link.block.blocks();
    link.sync_blocks(&state.step_arrivals, &state.step_generation, blocks, last_work);
  }
};

}  // namespace hetbench::gicc

#pragma once

#include <hetbench/gicc_kernel.hpp>

namespace hetbench::gicc {

/// One call of the device API, or some work on the window.
struct Action {
  enum Kind : std::uint32_t {
    kFill,
    kCheck,
    kDelay,  ///< Waits for `bytes` ticks.
    kPut,
    kGet,
    kPutSignal,
    kTrigger,
    kQuiet,
    kWait,
    kBarrier,
    kSend,
    kAwaitRoom,
    kAwaitMessage,
    kReceive,
  };

  Kind kind = kFill;
  std::uint32_t step = 0;       ///< The action is in this step of each round.
  std::uint32_t block = kNone;  ///< kNone is the block that coordinates.
  std::uint32_t peer = 0;
  Offset to = 0;  ///< This is also the place that is filled or checked.
  Offset from = 0;
  std::uint64_t bytes = 0;
  std::uint32_t salt = 0;  ///< With the round, it decides the bytes and a message's contents.
  Signal signal;
  Batch batch;
  std::uint64_t stride = 0;  ///< `to` is so much further on in every other epoch.
};

struct Tally {
  std::uint64_t checks;
  std::uint64_t wrong;
};

/// Plays the same actions in round after round.
struct Script : Program {
  static constexpr unsigned kThreads = 32;
  struct Arguments {
    const Action* actions;
    std::uint32_t count;
    std::uint32_t steps;  ///< A round has this many steps.
    std::uint64_t epoch;  ///< Batches have this epoch before the first round.
    Tally* tally;
  };

  template <class Link>
  HETBENCH_KERNEL_CODE static void interior(Link& link, const Arguments& a, std::uint64_t step) {
    play(link, a, step, link.index);
  }
  template <class Link>
  HETBENCH_KERNEL_CODE static void coordinate(Link& link, const Arguments& a, std::uint64_t step) {
    play(link, a, step, kNone);
  }

 private:
  template <class Link>
  HETBENCH_CALLED_ON_CPU static void play(Link& link, const Arguments& a, std::uint64_t step,
                                          std::uint32_t block) {
    for (std::uint32_t i = 0; i < a.count && link.ok(); ++i) {
      const Action& action = a.actions[i];
      if (action.step == step % a.steps && action.block == block) {
        perform(link, action, a.epoch + step / a.steps + 1, *a.tally);
      }
    }
  }

  HETBENCH_KERNEL_CODE static std::byte byte_of(const Action& action, std::uint64_t epoch,
                                                std::uint64_t i) {
    return static_cast<std::byte>((std::uint64_t{action.salt} * 37 + epoch + i * 3) % 251 + 1);
  }

  HETBENCH_KERNEL_CODE static void check(const Action& action, std::uint64_t epoch,
                                         const std::byte* bytes, bool holds, Tally& tally) {
    HETBENCH_ROLLED
    for (std::uint64_t i = 0; i < action.bytes; ++i) holds &= bytes[i] == byte_of(action, epoch, i);
    gpu::fetch_add(&tally.checks, 1);
    if (!holds) gpu::fetch_add(&tally.wrong, 1);
  }

  template <class Link>
  HETBENCH_KERNEL_CODE static void perform(Link& link, const Action& action, std::uint64_t epoch,
                                           Tally& tally) {
    auto* const place = link.template at<std::byte>(action.to + (epoch - 1) % 2 * action.stride);
    const auto handle = [&](const Message& message, const std::byte* payload) {
      link.once([&] {
        check(action, epoch, payload,
              message.source == action.peer && message.handler == action.salt &&
                  message.bytes == action.bytes && message.arguments[5] == epoch,
              tally);
      });
    };
    switch (action.kind) {
      case Action::kFill:
        link.block.phase([&](unsigned thread) {
          HETBENCH_ROLLED
          for (std::uint64_t i = thread; i < action.bytes; i += kThreads)
            place[i] = byte_of(action, epoch, i);
        });
        break;
      case Action::kCheck:
        link.once([&] { check(action, epoch, place, true, tally); });
        break;
      case Action::kDelay:
        link.once([&] {
          const std::uint64_t start = Link::Block::ticks();
          while (Link::Block::ticks() - start < action.bytes) gpu::give_way();
        });
        break;
      case Action::kPut:
        link.put(action.peer, action.to, action.from, action.bytes);
        break;
      case Action::kGet:
        link.get(action.peer, action.to, action.from, action.bytes);
        break;
      case Action::kPutSignal:
        link.put_signal(action.peer, action.to, action.from, action.bytes, action.signal, epoch);
        break;
      case Action::kTrigger:
        link.trigger(action.batch);
        break;
      case Action::kQuiet:
        link.quiet();
        break;
      case Action::kWait:
        link.wait(action.signal, epoch);
        break;
      case Action::kBarrier:
        link.barrier();
        break;
      case Action::kSend:
        link.send(action.peer,
                  {.handler = static_cast<std::uint16_t>(action.salt),
                   .bytes = static_cast<std::uint32_t>(action.bytes),
                   .arguments = {0, 0, 0, 0, 0, epoch}},
                  action.from);
        break;
      case Action::kAwaitRoom:
        link.await_room(action.peer);
        break;
      case Action::kAwaitMessage:
        link.await_message(action.peer);
        break;
      case Action::kReceive:
        link.receive(action.peer, handle);
        break;
    }
  }
};

}  // namespace hetbench::gicc

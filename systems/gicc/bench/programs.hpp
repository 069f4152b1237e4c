#pragma once

#include <hetbench/gicc_kernel.hpp>

/// The kernels that time communication. They store readings of the device's clock for the host.
namespace hetbench::gicc {

/// Where a kernel stores its readings. A run has one more step than it has rounds, and that step
/// takes the reading that ends the last round.
struct Stamps {
  template <class Link>
  HETBENCH_KERNEL_CODE void take(Link& link, std::uint64_t place) const {
    link.once([&] { readings[place] = Link::Block::ticks(); });
  }

  std::uint64_t* readings;
  std::uint64_t rounds;
  std::uint64_t* wrong;  ///< This counts the payloads that were not what was sent.
};

/// Rank 0 puts with a signal, and rank 1 answers in kind.
struct PingPong : Program {
  struct Arguments {
    Stamps stamps;
    Batch put;
    Signal arrived;
    Offset source;
    Offset inbox;
    /// If this is true, the first and last words of the payload carry its epoch.
    bool numbered;
    Offset last_word;
  };

  template <class Link>
  HETBENCH_KERNEL_CODE static void coordinate(Link& link, const Arguments& a, std::uint64_t step) {
    const bool leads = link.rank() == 0;
    const bool goes_on = step < a.stamps.rounds;
    const std::uint64_t epoch = link.epoch(a.put) + 1;
    if (a.numbered) {
      link.once([&] {
        const std::uint64_t expected = leads ? epoch - 1 : epoch;
        const auto word = [&](Offset place) { return link.template at<std::uint64_t>(place); };
        if (step > 0 && (*word(a.inbox + a.last_word) != expected || *word(a.inbox) != expected)) {
          ++*a.stamps.wrong;
        }
        *word(a.source) = *word(a.source + a.last_word) = epoch;
      });
    }
    if (leads ? goes_on : step > 0) link.trigger(a.put);
    // The clock is read while the put is on its way, where that adds nothing to the round trip.
    if (leads) a.stamps.take(link, step);
    if (goes_on) link.wait(a.arrived, link.epoch(a.put) + (leads ? 0 : 1));
  }
};

/// Makes a transfer and waits for its completion, with a reading before and after the trigger.
struct Completing : Program {
  struct Arguments {
    Stamps stamps;
    Batch batch;
  };

  template <class Link>
  HETBENCH_KERNEL_CODE static void coordinate(Link& link, const Arguments& a, std::uint64_t step) {
    a.stamps.take(link, 2 * step);
    if (step == a.stamps.rounds) return;
    link.trigger(a.batch);
    a.stamps.take(link, 2 * step + 1);
    link.quiet();
  }
};

/// Runs one barrier in each step.
struct Barriers : Program {
  static constexpr unsigned kThreads = 32;
  struct Arguments {
    Stamps stamps;
    /// The ranks take turns to be this many ticks late to every second barrier.
    std::uint64_t delay;
  };

  template <class Link>
  HETBENCH_KERNEL_CODE static void coordinate(Link& link, const Arguments& a, std::uint64_t step) {
    a.stamps.take(link, step);
    if (step == a.stamps.rounds) return;
    if (a.delay > 0 && step % 2 == 1 &&
        link.rank() == (step - 1) * link.ranks() / a.stamps.rounds) {
      link.once([&] {
        while (Link::Block::ticks() - a.stamps.readings[step] < a.delay) gpu::give_way();
      });
    }
    link.barrier();
  }
};

/// Rank 0 sends a request, and rank 1 replies with its argument and payload.
struct Requests : Program {
  struct Arguments {
    Stamps stamps;
    Offset payload;
    std::uint32_t bytes;
  };

  template <class Link>
  HETBENCH_KERNEL_CODE static void coordinate(Link& link, const Arguments& a, std::uint64_t step) {
    const bool leads = link.rank() == 0;
    const std::uint32_t peer = 1 - link.rank();
    const auto check = [&](const Message& message, const std::byte* payload) {
      link.once([&] {
        const bool ends_well = a.bytes == 0 || payload[a.bytes - 1] == *link.template at<std::byte>(
                                                                           a.payload + a.bytes - 1);
        if (message.handler != peer || message.source != peer || message.bytes != a.bytes ||
            message.arguments[0] != step - 1 || message.arguments[5] != ~(step - 1) || !ends_well) {
          ++*a.stamps.wrong;
        }
      });
    };
    if (step > 0 && !link.receive(peer, check)) link.once([&] { ++*a.stamps.wrong; });
    const bool goes_on = step < a.stamps.rounds;
    if (leads ? goes_on : step > 0) {
      const std::uint64_t number = leads ? step : step - 1;
      link.send(peer,
                {.handler = static_cast<std::uint16_t>(link.rank()),
                 .bytes = a.bytes,
                 .arguments = {number, 0, 0, 0, 0, ~number}},
                a.payload);
    }
    if (leads) a.stamps.take(link, step);
    if (goes_on) link.await_message(peer);
    if (!link.is_resident()) link.await_room(peer);
  }
};

/// Each phase adds 1 to its share of an array, and ends in a barrier. It reads the clock at its
/// start, at the end of its work, and once it has entered the barrier.
struct Phases : Program {
  struct Arguments {
    Stamps stamps;
    std::uint32_t* words;
    std::uint64_t count;
  };

  template <class Link>
  HETBENCH_KERNEL_CODE static void interior(Link& link, const Arguments& a, std::uint64_t step) {
    if (link.index == 0) a.stamps.take(link, 3 * step);
    if (step == a.stamps.rounds) return;
    const std::uint64_t shares = a.stamps.rounds * link.block.blocks();
    const std::uint64_t share = step * link.block.blocks() + link.index;
    const std::uint64_t length = (a.count + shares - 1) / shares;
    const std::uint64_t end = gpu::lesser((share + 1) * length, a.count);
    std::uint32_t* const words = a.words;
    if constexpr (Link::Block::kVectorized) {
      for (std::uint64_t i = share * length; i < end; ++i) ++words[i];
    } else {
      link.block.phase([&](unsigned thread) {
        for (std::uint64_t i = share * length + thread; i < end; i += kThreads) ++words[i];
      });
    }
  }

  template <class Link>
  HETBENCH_KERNEL_CODE static void coordinate(Link& link, const Arguments& a, std::uint64_t step) {
    if (step == a.stamps.rounds) return;
    a.stamps.take(link, 3 * step + 1);
    link.enter_barrier();
    a.stamps.take(link, 3 * step + 2);
    link.leave_barrier();
  }
};

}  // namespace hetbench::gicc

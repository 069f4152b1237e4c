#include "systems/gicc/global_plan.hpp"

#include <algorithm>
#include <array>
#include <bit>
#include <set>

#include <hetbench/units.hpp>

namespace hetbench::gicc {
namespace {

/// Mode mpi uses a signal's index as a tag, and MPI promises only this many tags.
constexpr std::size_t kMaxSignals = 32767;
/// A message names its source in 16 bits.
constexpr std::size_t kMaxRanks = 65536;
constexpr std::uint32_t kMaxMessageSlots = 65536;

void require_alike(Group& group, const Plan& plan) {
  const auto shapes = group.all_gather_values(std::array<std::uint64_t, 5>{
      plan.bytes(), plan.signals().size(), plan.unplanned, plan.message_bytes, plan.message_slots});
  for (std::size_t rank = 1; rank < shapes.size(); ++rank) {
    if (shapes[rank] == shapes[0]) continue;
    throw InputError(
        "the plans of ranks 0 and {} differ; all need the same reservations, signals and settings",
        rank);
  }
  if (group.size() > kMaxRanks) throw InputError("GICC takes at most {} ranks", kMaxRanks);
  if (plan.message_bytes > kMaxMessageBytes) {
    throw InputError("a message carries at most {} bytes; put larger payloads", kMaxMessageBytes);
  }
  if (plan.message_slots < 2 || plan.message_slots > kMaxMessageSlots ||
      !std::has_single_bit(plan.message_slots)) {
    throw InputError("message_slots must be a power of two from 2 to {}", kMaxMessageSlots);
  }
}

/// Returns what is wrong with the transfer, or nothing.
std::string_view problem_with(const Transfer& transfer, const Plan& plan, std::size_t ranks) {
  const auto is_inside = [&](Offset start) {
    const std::uint64_t bytes = plan.bytes();
    return transfer.bytes <= bytes && start <= bytes - transfer.bytes &&
           (transfer.turns == 1 ||
            transfer.stride <= (bytes - transfer.bytes - start) / (transfer.turns - 1));
  };
  const Signal& signal = transfer.signal;
  if (transfer.verb != Verb::kPut && transfer.verb != Verb::kGet) return "is no put or get";
  if (transfer.peer >= ranks) return "names a rank that there is not";
  if (transfer.bytes > kMaxTransferBytes) return "is over 1 GiB; split it";
  if (!std::has_single_bit(transfer.turns)) return "has turns that are not a power of two";
  if (!is_inside(transfer.local) || !is_inside(transfer.remote)) return "leaves the window";
  if (!signal.exists()) return {};
  if (transfer.verb == Verb::kGet) return "is a get with a signal; follow it with quiet()";
  if (signal.index >= plan.signals().size() ||
      plan.signals()[signal.index].offset != signal.offset) {
    return "has a signal that is not of this plan";
  }
  return {};
}

std::vector<Transfer> all_transfers(const Plan& plan) {
  std::vector<Transfer> all;
  for (const auto& batch : plan.batches()) all.insert(all.end(), batch.begin(), batch.end());
  return all;
}

void require_sound(Group& group, const Plan& plan) {
  std::set<std::pair<std::uint32_t, std::uint32_t>> raised;
  const auto all = group.all_gather_vectors(all_transfers(plan));
  for (std::size_t rank = 0; rank < all.size(); ++rank) {
    for (const Transfer& transfer : all[rank]) {
      std::string_view problem = problem_with(transfer, plan, all.size());
      if (problem.empty() && transfer.signal.exists() &&
          !raised.emplace(transfer.peer, transfer.signal.index).second) {
        problem = "shares its signal with another; give each its own";
      }
      if (problem.empty()) continue;
      throw InputError("a transfer of {} bytes from rank {} with rank {} {}", transfer.bytes, rank,
                       transfer.peer, problem);
    }
  }
}

/// Plans a dissemination barrier: in round k, rank i signals rank i + 2^k. Epochs only rise, so
/// each round's signal is never cleared.
void add_barrier(GlobalPlan& global, const Group& group) {
  global.first_barrier_batch = static_cast<std::uint32_t>(global.plan.batches().size());
  global.first_barrier_signal = static_cast<std::uint32_t>(global.plan.signals().size());
  for (std::size_t distance = 1; distance < group.size(); distance *= 2, ++global.barrier_rounds) {
    const auto peer = static_cast<std::uint32_t>((group.rank() + distance) % group.size());
    global.plan.add_batch({{.peer = peer, .signal = global.plan.add_signal()}});
  }
}

/// Plans active messages: each partner gets a ring of slots each way, and a signal for credits.
void add_channels(GlobalPlan& global, Group& group) {
  Plan& plan = global.plan;
  const auto partners = group.all_gather_vectors(plan.partners);
  std::size_t most = 0;
  for (std::uint32_t rank = 0; rank < partners.size(); ++rank) {
    most = std::max(most, partners[rank].size());
    for (const std::uint32_t peer : partners[rank]) {
      if (peer < partners.size() && std::ranges::count(partners[peer], rank) == 1) continue;
      throw InputError("rank {} has rank {} as a partner, which must name it exactly once", rank,
                       peer);
    }
  }
  // All ranks reserve as many rings as any needs, and a rank's n-th partner uses its n-th.
  const std::uint64_t slot = detail::slot_bytes(plan.message_bytes);
  std::vector<detail::Channel> rings(most);
  for (detail::Channel& ring : rings) {
    ring.outbox = plan.reserve(slot * plan.message_slots);
    ring.inbox = plan.reserve(slot * plan.message_slots);
    ring.arrived = plan.add_signal();
    ring.credited = plan.add_signal();
  }
  global.channels.resize(group.size());
  for (std::size_t i = 0; i < plan.partners.size(); ++i) {
    const std::uint32_t peer = plan.partners[i];
    const detail::Channel& theirs =
        rings[std::ranges::find(partners[peer], group.rank()) - partners[peer].begin()];
    detail::Channel& own = global.channels[peer] = rings[i];
    own.send = plan.add_batch({{.peer = peer,
                                .local = own.outbox,
                                .remote = theirs.inbox,
                                .bytes = sizeof(Message) + plan.message_bytes,
                                .signal = theirs.arrived,
                                .turns = plan.message_slots,
                                .stride = slot}});
    own.credit = plan.add_batch({{.peer = peer, .signal = theirs.credited}});
  }
}

}  // namespace

Offset Plan::reserve(std::uint64_t bytes) {
  // 128 bytes is a GPU's cache line, and two of a CPU's, which it fetches in pairs.
  const Offset start = round_up(bytes_, 128);
  bytes_ = start + bytes;
  return start;
}

Signal Plan::add_signal() {
  reserve(0);
  return append_signal();
}

Signal Plan::append_signal() {
  const Offset offset = round_up(bytes_, sizeof(std::uint64_t));
  bytes_ = offset + sizeof(std::uint64_t);
  signals_.push_back({offset, static_cast<std::uint32_t>(signals_.size())});
  return signals_.back();
}

Batch Plan::add_batch(std::vector<Transfer> transfers) {
  batches_.push_back(std::move(transfers));
  return {static_cast<std::uint32_t>(batches_.size() - 1)};
}

GlobalPlan::GlobalPlan(Group& group, const Plan& requested)
    : plan(requested), user_bytes(requested.bytes()), any_one_sided(requested.unplanned) {
  require_alike(group, plan);
  require_sound(group, plan);

  add_barrier(*this, group);
  add_channels(*this, group);
  if (plan.signals().size() > kMaxSignals) {
    throw InputError("a plan has at most {} signals, two for each partner included", kMaxSignals);
  }

  talks_to.assign(group.size(), plan.unplanned);
  const auto all = group.all_gather_vectors(all_transfers(plan));
  for (std::uint32_t rank = 0; rank < all.size(); ++rank) {
    for (Transfer transfer : all[rank]) {
      any_signalled |= transfer.signal.exists() && !belongs_to_barrier(transfer.signal);
      any_one_sided |= !transfer.signal.exists();
      if (rank == group.rank()) talks_to[transfer.peer] = true;
      if (transfer.peer != group.rank()) continue;
      talks_to[rank] = true;
      transfer.peer = rank;
      incoming.push_back(transfer);
    }
  }
}

std::optional<std::uint32_t> GlobalPlan::writer_of(std::uint64_t signal) const {
  for (const Transfer& transfer : incoming) {
    if (transfer.signal.index == signal) return transfer.peer;
  }
  return std::nullopt;
}

}  // namespace hetbench::gicc

#include <algorithm>
#include <array>
#include <cstring>
#include <optional>

#include <hetbench/setup.hpp>

#include "core/pattern.hpp"
#include "microbench/curves.hpp"
#include "microbench/ddio/benchmarks.hpp"
#include "microbench/rdma/pairs.hpp"
#include "sdk/ddio_setup.hpp"

namespace hetbench::microbench {
namespace {

enum class Consumer { kNone, kRead, kCopy };

constexpr param::Choice<Consumer> kConsumer{
    .name = "consumer",
    .fallback = "none,read,copy",
    .words = {"none", "read", "copy"},
    .help = "What the target's CPU does with each message before its slot is used again"};
constexpr param::Size kRingFootprint{.name = "footprint",
                                     .fallback = "256KiB..64MiB",
                                     .min = kCacheLine,
                                     .max = 16 * kGiB,
                                     .help = "Bytes in the ring"};
constexpr param::Size kSlotSize{.name = "size",
                                .fallback = "16KiB",
                                .min = 1,
                                .max = 16 * kMiB,
                                .help = "Bytes in each write, in whole lines"};

/// Notices land in this area before the slots. Only their immediate data has a meaning.
constexpr std::size_t kNoticeArea = 4096;
/// There are receives to spare, because a notice that finds none backs off for most of a
/// millisecond.
constexpr std::size_t kNoticesInFlight = 512;

std::uint64_t sum_of_lines(const std::byte* bytes, std::size_t length) {
  // The sums are independent, so that the additions do not wait for each other.
  std::array<std::uint64_t, kCacheLine / 8> sums{};
  for (std::size_t line = 0; line < length; line += kCacheLine) {
#pragma GCC unroll 8
    for (std::size_t i = 0; i < sums.size(); ++i) {
      std::uint64_t word = 0;
      std::memcpy(&word, bytes + line + 8 * i, 8);
      sums[i] += word;
    }
  }
  std::uint64_t total = 0;
  for (const std::uint64_t sum : sums) total += sum;
  return total;
}

/// This is one end of a ring of messages in rank 1's memory, which rank 0 writes. If there is a
/// consumer, the last write of each batch tells it of the batch, and it hands the slots back when
/// it is done with them. So the writer leads by up to the footprint, as an adapter leads a slow
/// receiver.
class MessageRing {
 public:
  /// Both ranks must construct it together.
  MessageRing(Rank& rank, fabric::Fabric& fabric, const Params& params)
      : rank_(rank),
        consumer_(params[kConsumer]),
        size_(params[kSlotSize]),
        slots_(params[kRingFootprint] / size_),
        // Several batches to a ring keep both ends busy.
        batch_(std::clamp<std::size_t>(std::min(64 * kKiB / size_, slots_ / 4), 1, 16)),
        payloads_(fabric.allocate(size_ + kVariants * kCacheLine, fabric::kNoRemoteAccess)),
        region_(fabric.allocate(kNoticeArea + (rank.index() == 0 ? 0 : slots_ * size_),
                                {.relaxed_ordering = true})),
        endpoint_(fabric.create_endpoint(
            {.receive_depth = std::min(kNoticesInFlight, fabric.capabilities().max_depth),
             .inline_limit = 0})),
        poster_(*endpoint_),
        requests_(batch_),
        copy_(size_) {
    fill_pattern(payloads_->bytes(), params[param::kSeed]);
    for (std::size_t variant = 0; variant < kVariants; ++variant) {
      sums_[variant] = sum_of_lines(payloads_->data() + variant * kCacheLine, size_);
    }
    for (std::size_t i = 0; i < endpoint_->options().receive_depth; ++i) {
      endpoint_->post_receive({region_->slice(0, 8)});
    }
    peer_ = connect_to_peer(rank, 1 - rank.index(), std::array{endpoint_.get()},
                            std::array{region_->remote()})
                .front();
  }

  /// Rank 0 calls this. It writes until the pass is over, waits until all messages are consumed,
  /// and returns how many it wrote.
  std::uint64_t produce(const Pass& pass) {
    // The warm-up makes a whole lap, so that the timed part finds the caches as any later lap
    // would.
    const std::uint64_t least = pass.timed ? 1 : slots_;
    const std::uint64_t before = written_;
    Waiter waiter(rank_.deadline, "the consumer at", endpoint_->peer());
    // It keeps listening while it waits, or the consumer's notices could back up and stall both.
    const auto await = [&](std::size_t free_slots, std::size_t room) {
      if (consumer_ == Consumer::kNone) return;
      waiter.until([&] {
        listen();
        return written_ - heard_ + free_slots <= slots_ && endpoint_->room() >= room;
      });
    };
    while (!pass.is_over() || written_ - before < least) {
      await(batch_, batch_);
      post_batch();
    }
    await(0, 1);
    if (consumer_ != Consumer::kNone) tell_peer(0);
    await(slots_, 0);
    poster_.drain(rank_.deadline);
    return written_ - before;
  }

  /// Rank 1 calls this once for each produce().
  void consume() {
    if (consumer_ == Consumer::kNone) return;
    Waiter waiter(rank_.deadline, "writes from", endpoint_->peer());
    for (pass_ended_ = false; !pass_ended_ || consumed_ < heard_;) {
      listen();
      if (consumed_ == heard_) {
        waiter.idle();
        continue;
      }
      waiter.progressed();
      for (std::size_t i = 0; i < batch_; ++i) take(consumed_++);
      tell_peer(batch_);
    }
    poster_.drain(rank_.deadline);
  }

  [[nodiscard]] std::uint64_t written() const { return written_; }

  /// Rank 1 calls this with rank 0's written().
  [[nodiscard]] bool is_intact(std::uint64_t written) const {
    if (written < slots_ || (consumer_ != Consumer::kNone && consumed_ != written)) return false;
    for (std::uint64_t message = written - slots_; message < written; ++message) {
      if (std::memcmp(region_->data() + slot_of(message),
                      payloads_->data() + variant_of(message) * kCacheLine, size_) != 0) {
        return false;
      }
    }
    return intact_;
  }

  [[nodiscard]] const Pages& pages() const { return region_->pages(); }

 private:
  static constexpr std::size_t kVariants = 64;

  /// Returns which payload a message has. That differs between neighbours, and from one lap to the
  /// next.
  [[nodiscard]] std::size_t variant_of(std::uint64_t message) const {
    return (message / slots_ + message % slots_) % kVariants;
  }

  [[nodiscard]] std::size_t slot_of(std::uint64_t message) const {
    return kNoticeArea + message % slots_ * size_;
  }

  void post_batch() {
    for (fabric::Request& request : requests_) {
      request = {.opcode = fabric::Opcode::kWrite,
                 .local = payloads_->slice(variant_of(written_) * kCacheLine, size_),
                 .remote = peer_.at(slot_of(written_))};
      ++written_;
    }
    if (consumer_ != Consumer::kNone) {
      requests_.back().opcode = fabric::Opcode::kWriteImmediate;
      requests_.back().immediate = static_cast<std::uint32_t>(batch_);
    }
    poster_.post(requests_, rank_.deadline);
  }

  void take(std::uint64_t message) {
    const std::byte* slot = region_->data() + slot_of(message);
    if (consumer_ == Consumer::kRead) {
      intact_ &= sum_of_lines(slot, size_) == sums_[variant_of(message)];
      return;
    }
    std::memcpy(copy_.data(), slot, size_);
    // Only the line that arrives last is checked, since checking more would add a read to the copy.
    const std::size_t tail = size_ - kCacheLine;
    intact_ &=
        std::memcmp(&copy_[tail], payloads_->data() + variant_of(message) * kCacheLine + tail,
                    kCacheLine) == 0;
  }

  /// A count of 0 ends a pass.
  void tell_peer(std::uint64_t count) {
    fabric::Request notice{.opcode = fabric::Opcode::kWriteImmediate,
                           .local = payloads_->slice(0, 8),
                           .remote = peer_.at(0),
                           .immediate = static_cast<std::uint32_t>(count)};
    poster_.post(notice, rank_.deadline);
  }

  void listen() {
    poster_.progress();
    std::array<fabric::Completion, 16> notices;
    const std::size_t count = endpoint_->poll_receives(notices);
    for (const fabric::Completion& notice : std::span(notices).first(count)) {
      endpoint_->require_ok(notice);
      heard_ += notice.immediate;
      pass_ended_ |= notice.immediate == 0;
      endpoint_->post_receive({region_->slice(0, 8)});
    }
  }

  Rank& rank_;
  Consumer consumer_;
  std::size_t size_;
  std::size_t slots_;
  std::size_t batch_;
  std::unique_ptr<fabric::Region> payloads_;  ///< Variant v starts at line v.
  std::unique_ptr<fabric::Region> region_;
  std::unique_ptr<fabric::Endpoint> endpoint_;
  fabric::Poster poster_;
  fabric::RemoteRegion peer_;
  std::vector<fabric::Request> requests_;
  std::array<std::uint64_t, kVariants> sums_{};
  std::vector<std::byte> copy_;
  std::uint64_t written_ = 0;
  std::uint64_t consumed_ = 0;
  std::uint64_t heard_ = 0;  ///< The peer has announced, or handed back, this many messages.
  bool pass_ended_ = false;
  bool intact_ = true;
};

class RingFixture final : public Fixture {
 public:
  RingFixture(Rank& rank, const Params& params)
      : rank_(rank), fabric_(open_fabric(rank, params, fabric::Fencing::kWaived)) {
    if (!is_initiator(rank)) ddio_.emplace(rank, params, *fabric_);
    if (fabric_->identity().fidelity != Fidelity::kHardware) {
      rank.conditions.notes.insert(
          "On a software fabric the CPU copies the data, so its figures say nothing of DDIO.");
    }
  }

  Outcome measure(const Params& params) override {
    MessageRing ring(rank_, *fabric_, params);
    TimedWindow window(rank_, params);
    const std::uint64_t messages = window.on_this_thread([&](const Pass& pass) {
      if (is_initiator(rank_)) return ring.produce(pass);
      ring.consume();
      return std::uint64_t{0};
    });
    const std::uint64_t written = rank_.group.all_gather_values(ring.written()).front();
    Outcome outcome;
    if (is_initiator(rank_)) {
      outcome.operations = static_cast<double>(messages);
      window.report_rate(outcome, "bandwidth", static_cast<double>(messages * params[kSlotSize]));
    } else {
      outcome.checks["payload_intact"] = ring.is_intact(written);
      outcome.details["pages"] = ring.pages().page_kind();
      ddio_->add_details(outcome);
    }
    return outcome;
  }

 private:
  Rank& rank_;
  std::unique_ptr<fabric::Fabric> fabric_;
  std::optional<DdioSetting> ddio_;
};

std::optional<std::string> reconcile_ring(Params& params) {
  validate_fabric_parameters(params);
  const std::size_t size = round_up(params[kSlotSize], kCacheLine);
  if (size > params[kRingFootprint]) throw InputError("size exceeds footprint");
  if (size == params[kSlotSize]) return std::nullopt;
  params.set(kSlotSize.name, static_cast<std::int64_t>(size));
  return "the size is rounded up to whole lines; pcie/granularity measures partial ones";
}

Demand ring_demand(const Params& params) {
  const std::size_t footprint = params[kRingFootprint];
  const std::size_t size = params[kSlotSize];
  const std::uint64_t each = 2 * size + kMiB + endpoint_cost(params).memory;
  // The first lap has round trips to wait for.
  const double lap = static_cast<double>(footprint) / 1e9 + static_cast<double>(footprint) /
                                                                static_cast<double>(size) / 32 *
                                                                modelled_seconds(params, 32 * size);
  return {
      .ranks = {{.role = "initiator", .memory = each},
                {.role = "target",
                 .busy = params[kConsumer] != Consumer::kNone || endpoint_cost(params).target_polls,
                 .memory = each + footprint}},
      .extra_seconds = 2 * lap};
}

std::string describe_bandwidth(const Curve& rates) {
  const auto at = [](const Curve::value_type& point) {
    return fmt::format("{} at {}", format_measured(point.second, Unit::kBytesPerSecond),
                       footprint_text(point.first));
  };
  const auto& peak = *std::ranges::max_element(rates, {}, &Curve::value_type::second);
  const auto& last = *rates.rbegin();
  if (peak.first == last.first) return "the highest bandwidth is " + at(peak);
  return fmt::format("the highest bandwidth is {}, and {:.0f}% of it is left at {}", at(peak),
                     100 * last.second / peak.second, footprint_text(last.first));
}

/// Returns nothing unless the two curves share a footprint.
std::string compare_states(const Curve& on, const Curve& off) {
  Curve gains;
  for (const auto& [footprint, rate] : on) {
    if (off.contains(footprint)) gains[footprint] = rate / off.at(footprint);
  }
  if (gains.empty()) return {};
  const auto [least, most] = std::ranges::minmax_element(gains, {}, &Curve::value_type::second);
  std::string text = fmt::format("DDIO on gives {:.2f}x the bandwidth of DDIO off at {}",
                                 most->second, footprint_text(most->first));
  if (least == most) return text;
  return text + fmt::format(", and {:.2f}x at {}", least->second, footprint_text(least->first));
}

std::vector<std::string> ring_findings(std::span<const Point> points) {
  std::vector<std::string> findings;
  const Curves curves = curves_of(points, kRingFootprint.name, "bandwidth");
  for (const auto& [params, rates] : curves) {
    Params telling = telling_params(curves, params, kConsumer.name);
    const auto say = [&](const std::string& text) {
      if (text.empty()) return;
      findings.push_back(fmt::format("With {}, {}.{}", ddio_bandwidth().describe(telling), text,
                                     points.front().fidelity == Fidelity::kHardware
                                         ? ""
                                         : " The CPU copied the data: this is not DDIO."));
    };
    if (rates.size() > 1) say(describe_bandwidth(rates));
    Params off = params;
    off.set(param::kDdio.name, "off");
    if (params[param::kDdio] == "on" && curves.contains(off)) {
      telling.erase(param::kDdio.name);
      say(compare_states(rates, curves.at(off)));
    }
  }
  return findings;
}

}  // namespace

Benchmark ddio_bandwidth() {
  return {
      .name = "ddio/bandwidth",
      .summary = "The bandwidth of writes into a ring, with or without a CPU that consumes them.",
      .needs = {kNeedsFabric},
      .parameters =
          with_ddio_parameters(with_fabric_parameters({kConsumer, kRingFootprint, kSlotSize})),
      .metrics = {{"bandwidth", Unit::kBytesPerSecond, Better::kHigher, Combine::kSum,
                   "Payload bytes written and consumed"}},
      .headline = {"bandwidth"},
      .checks = {{"payload_intact",
                  "The consumer found each message, and the ring ends with the last lap"}},
      .figures = {{"footprint", "Write bandwidth by footprint", FigureKind::kLine, "bandwidth",
                   "footprint"},
                  {"consumer", "Write bandwidth by consumer", FigureKind::kBar, "bandwidth",
                   "consumer"}},
      .reconcile = reconcile_ring,
      .demand = ring_demand,
      .set_up = set_up_with<RingFixture>,
      .findings = ring_findings,
  };
}

}  // namespace hetbench::microbench

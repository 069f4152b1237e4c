#include "systems/gicc/routes/queue_pairs.hpp"

#include <bit>

#include "systems/gicc/routes/mesh.hpp"
#include "systems/gicc/routes/route.hpp"

namespace hetbench::gicc::routes {
namespace {

namespace mlx5 = detail::mlx5;

/// MLX5_CQE_SYNDROME_WR_FLUSH_ERR marks the WQEs after the one that failed.
constexpr std::uint32_t kFlushedSyndrome = 0x05;

/// Modes direct and locked on a real adapter. The host only connects, and kernels do the rest.
class Mlx5Route final : public Route {
 public:
  Mlx5Route(RankState& state, std::unique_ptr<fabric::Fabric> opened)
      : mesh_(state, std::move(opened), state.options.queue_depth), queue_pairs_(state) {
    const WindowAddress local{mesh_.window->remote().address, mesh_.window->slice(0, 0).key};
    for (std::size_t peer = 0; peer < mesh_.endpoints.size(); ++peer) {
      if (!mesh_.endpoints[peer]) continue;
      const fabric::RemoteRegion& theirs = mesh_.regions[peer].window;
      queue_pairs_.add(peer, fabric::verbs::raw_queue_pair(*mesh_.endpoints[peer]), local,
                       {theirs.address, theirs.key}, 0);
    }
    queue_pairs_.install();
  }

  bool needs_service() const override { return false; }
  bool serve() override { return false; }
  std::string find_error() const override { return queue_pairs_.find_error(); }

 private:
  Mesh mesh_;
  KernelQueuePairs queue_pairs_;
};

}  // namespace

template <class T>
T* KernelQueuePairs::map(T* data, std::size_t count, gpu::Mapping kind) {
  return mappings_
      .emplace_back(state_.map_for_kernels(std::as_writable_bytes(std::span(data, count)), kind))
      .template data<T>();
}

void KernelQueuePairs::add(std::size_t peer, const fabric::verbs::RawQueuePair& raw,
                           WindowAddress local, WindowAddress remote, std::uint64_t first_index) {
  const auto wqe_cnt = static_cast<std::uint32_t>(raw.sq_buf.size() / mlx5::kSendWqeBb);
  const auto cqe_cnt = static_cast<std::uint32_t>(raw.cq_buf.size() / raw.cqe_size);
  const auto bf_mapping = raw.bf_reg_is_mmio ? gpu::Mapping::kRegisters : gpu::Mapping::kMemory;
  raw_[peer] = raw;
  queue_pairs_[peer] = {
      .sq_buf = map(raw.sq_buf.data(), raw.sq_buf.size()),
      .sq_dbrec = map(raw.sq_dbrec, 1),
      .bf_reg = map(raw.bf_reg, 1, bf_mapping),
      .cq_buf = map(raw.cq_buf.data(), raw.cq_buf.size()) + raw.cqe_size - mlx5::kCqe64Bytes,
      .cq_dbrec = map(raw.cq_dbrec, 1),
      .qpn = raw.qpn,
      .wqe_cnt = wqe_cnt,
      .cqe_cnt = cqe_cnt,
      .cqe_size = raw.cqe_size,
      .max_outstanding = std::bit_floor(std::min({wqe_cnt, cqe_cnt, state_.options.queue_depth})),
      .lkey = static_cast<std::uint32_t>(local.key),
      .rkey = static_cast<std::uint32_t>(remote.key),
      .local_window = local.address,
      .remote_window = remote.address,
      .sq_producer_index = first_index,
      .sq_ready_index = first_index,
      .sq_doorbell_index = first_index,
      .sq_signaled_index = first_index,
      .sq_consumer_index = first_index,
      .cq_consumer_index = first_index};
}

void KernelQueuePairs::install() {
  state_.context.queue_pairs = state_.upload(queue_pairs_);
  state_.context.submission = state_.options.mode == Mode::kLocked
                                  ? detail::Submission::kLockedQp
                                  : detail::Submission::kExclusiveQp;
}

std::string KernelQueuePairs::find_error() const {
  for (const auto& [peer, raw] : raw_) {
    for (std::size_t end = raw.cqe_size; end <= raw.cq_buf.size(); end += raw.cqe_size) {
      auto* const words = reinterpret_cast<std::uint64_t*>(&raw.cq_buf[end - 16]);
      const std::uint32_t opcode = mlx5::CqeTail{std::atomic_ref(words[1])}.opcode();
      if (opcode == mlx5::kCqeReq || opcode == mlx5::kCqeInvalid) continue;
      const std::uint32_t syndrome = mlx5::syndrome_in(words[0]);
      if (syndrome != kFlushedSyndrome) return describe_error_cqe(peer, syndrome);
    }
  }
  return {};
}

std::string describe_error_cqe(std::uint64_t peer, std::uint64_t syndrome) {
  static const std::map<std::uint64_t, std::string_view> causes = {
      {0x01, "a bad length"},
      {0x02, "a malformed request"},
      {0x04, "local memory that is not registered"},
      {kFlushedSyndrome, "an earlier error"},
      {0x13, "access that the peer refused"},
      {0x15, "a peer that does not answer"}};
  const auto cause = causes.find(syndrome);
  return fmt::format("a request to rank {} completed with error {:#04x}{}{}", peer, syndrome,
                     cause != causes.end() ? ": " : "", cause != causes.end() ? cause->second : "");
}

std::unique_ptr<Route> open_mlx5(RankState& state, std::unique_ptr<fabric::Fabric> fabric) {
  state.routing.routes.emplace_back("mlx5");
  return std::make_unique<Mlx5Route>(state, std::move(fabric));
}

}  // namespace hetbench::gicc::routes

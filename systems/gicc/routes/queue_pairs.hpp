#pragma once

#include "hardware/fabric/verbs/mlx5.hpp"
#include "systems/gicc/rank_state.hpp"

namespace hetbench::gicc::routes {

/// The address of a window as an adapter knows it, with its lkey or rkey.
struct WindowAddress {
  std::uint64_t address = 0;
  std::uint64_t key = 0;
};

/// Maps mlx5 queue pairs for kernels to post to. The queue pairs must outlive this object.
class KernelQueuePairs {
 public:
  explicit KernelQueuePairs(RankState& state) : state_(state), queue_pairs_(state.group.size()) {}

  /// Adds the queue pair to a peer. Its producer and consumer indices are all at `first_index`.
  void add(std::size_t peer, const fabric::verbs::RawQueuePair& raw, WindowAddress local,
           WindowAddress remote, std::uint64_t first_index);
  /// Uploads the queue pairs, and points the kernels' context at them.
  void install();
  /// Describes an error CQE other than a flush, or returns nothing if no ring holds one.
  [[nodiscard]] std::string find_error() const;

 private:
  template <class T>
  T* map(T* data, std::size_t count, gpu::Mapping kind = gpu::Mapping::kMemory);

  RankState& state_;
  std::vector<detail::QueuePair> queue_pairs_;
  std::map<std::size_t, fabric::verbs::RawQueuePair> raw_;
  std::vector<gpu::Buffer> mappings_;
};

std::string describe_error_cqe(std::uint64_t peer, std::uint64_t syndrome);

}  // namespace hetbench::gicc::routes

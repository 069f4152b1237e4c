#pragma once

#include <hetbench/fabric.hpp>

/// The queues of an mlx5 adapter, for code that writes WQEs and polls CQEs without the driver.
namespace hetbench::fabric::verbs {

/// The send queue (SQ) and its completion queue (CQ), as mlx5dv_init_obj() gives them.
struct RawQueuePair {
  std::uint32_t qpn = 0;
  std::span<std::byte> sq_buf;        ///< This is a ring of 64-byte WQE basic blocks.
  std::uint32_t* sq_dbrec = nullptr;  ///< This is the MLX5_SND_DBR word of the doorbell record.
  std::uint64_t* bf_reg = nullptr;    ///< This is the BlueFlame register, in the UAR page.
  bool bf_reg_is_mmio = true;
  std::span<std::byte> cq_buf;
  std::uint32_t cqe_size = 0;  ///< This is 64, or 128 with mlx5_cqe64 in the second half.
  std::uint32_t* cq_dbrec = nullptr;
};

/// Returns why raw_queue_pair() cannot serve this fabric's endpoints, or nothing if it can.
std::string why_not_mlx5(const Fabric& fabric);

/// The endpoint must never have posted or polled, and must not afterwards. Throws Unavailable.
RawQueuePair raw_queue_pair(const Endpoint& endpoint);

}  // namespace hetbench::fabric::verbs

#pragma once

#include <memory>
#include <span>
#include <string>
#include <vector>

#include <hetbench/durable.hpp>
#include <hetbench/rpc.hpp>

#include "microbench/pmem/remote_settings.hpp"

namespace hetbench::microbench {

/// This serves the pool for one case. Its threads take the lanes in turn.
class RemoteServer {
 public:
  RemoteServer(fabric::Fabric& fabric, pmem::Memory& pool, const RemoteSettings& settings);

  /// Takes RemoteClient::address(), and returns the address for RemoteClient::connect(). Call it
  /// for the lanes in their order.
  std::string accept(const std::string& client, const std::string& name);
  void clear_words();
  /// Polls until each of the thread's lanes has said that it is done. Call it only if is_active().
  void serve(std::size_t thread, Deadline deadline);

  /// Returns false if the clients need nothing of its CPU.
  [[nodiscard]] bool is_active() const {
    return settings_.two_sided || flush_ == durable::Flush::kCpu;
  }
  /// Returns how one-sided writes are flushed, which is never auto.
  [[nodiscard]] durable::Flush flush() const { return flush_; }
  [[nodiscard]] pmem::Survives survives() const;
  [[nodiscard]] std::uint64_t sum_of_words() const;

 private:
  struct alignas(2 * kCacheLine) Thread {
    explicit Thread(fabric::Fabric& fabric) : calls(fabric) {}

    rpc::Server calls;
    std::unique_ptr<durable::Target> target;
    std::size_t lanes_done = 0;
    std::uint64_t atomics = 0;
  };

  void add_handlers(Thread& thread, std::size_t index);
  void update_word(std::size_t offset) const;

  fabric::Fabric& fabric_;
  pmem::Memory& pool_;
  const RemoteSettings& settings_;
  durable::Platform platform_;
  durable::Flush flush_;
  std::optional<PoolWriter> writer_;
  std::unique_ptr<fabric::Region> words_region_;
  std::span<std::byte> words_;
  std::vector<std::unique_ptr<fabric::Endpoint>> word_endpoints_;
  std::vector<std::unique_ptr<Thread>> threads_;
  std::size_t lanes_ = 0;
};

}  // namespace hetbench::microbench

#pragma once

#include <memory>
#include <span>
#include <string>
#include <vector>

#include "runtime/durable/initiator.hpp"
#include "runtime/durable/target.hpp"

namespace hetbench::wal {

/// Groups of records that may be on their way at once.
inline constexpr std::size_t kMaxGroups = 16;

/// One place where a log is kept, as its writer sees it.
class Copy {
 public:
  Copy() = default;
  Copy(const Copy&) = delete;
  Copy& operator=(const Copy&) = delete;
  virtual ~Copy() = default;

  [[nodiscard]] virtual const std::string& name() const = 0;
  [[nodiscard]] virtual std::size_t size() const = 0;
  [[nodiscard]] virtual pmem::Survives survives() const = 0;
  /// With which the source of a write must be registered. Null if it need not be.
  [[nodiscard]] virtual fabric::Fabric* fabric() const = 0;

  /// Lasts until the next call of any method.
  virtual std::span<const std::byte> view(std::size_t offset, std::size_t length,
                                          Deadline deadline) = 0;
  /// Starts one durable write.
  virtual void start(std::span<const durable::Piece> pieces) = 0;
  /// The number of writes that are not yet durable.
  virtual std::size_t poll() = 0;
};

using Copies = std::vector<std::unique_ptr<Copy>>;

/// What an acknowledged record survives in the best of the copies.
pmem::Survives survives(const Copies& copies);

/// Whether the whole copy is zero.
bool is_blank(Copy& copy, Deadline deadline);

/// In the writer's own persistent memory, which must outlive it.
Copies local_copy(pmem::Memory& memory);

/// In a Replica.
class RemoteCopy final : public Copy {
 public:
  /// `allow_not_durable` is only for timing a method that the replica does not support.
  explicit RemoteCopy(fabric::Fabric& fabric, durable::Flush flush = durable::Flush::kAuto,
                      bool allow_not_durable = false)
      : fabric_(fabric), initiator_(fabric, {flush, allow_not_durable, kMaxGroups}) {}

  /// Give this to Replica::admit(), and its result to connect().
  [[nodiscard]] fabric::Address address() const { return initiator_.address(); }
  /// Throws InputError if the flush method is not durable there.
  void connect(const fabric::Address& replica, std::string name) {
    initiator_.connect(replica, std::move(name));
  }
  [[nodiscard]] const durable::Initiator& initiator() const { return initiator_; }

  [[nodiscard]] const std::string& name() const override { return initiator_.endpoint().peer(); }
  [[nodiscard]] std::size_t size() const override { return initiator_.remote().length; }
  [[nodiscard]] pmem::Survives survives() const override { return initiator_.survives(); }
  [[nodiscard]] fabric::Fabric* fabric() const override { return &fabric_; }
  std::span<const std::byte> view(std::size_t offset, std::size_t length,
                                  Deadline deadline) override;
  void start(std::span<const durable::Piece> pieces) override;
  std::size_t poll() override { return initiator_.started() - initiator_.poll(); }

 private:
  fabric::Fabric& fabric_;
  std::unique_ptr<fabric::Region> window_;
  std::size_t window_offset_ = 0;
  std::size_t window_length_ = 0;
  durable::Initiator initiator_;
};

/// The far side of a RemoteCopy. It has one writer at a time.
class Replica {
 public:
  Replica(fabric::Fabric& fabric, pmem::Memory& memory) : target_(fabric, memory) {}
  Replica(fabric::Fabric& fabric, pmem::Memory& memory, const durable::Platform& platform)
      : target_(fabric, memory, platform) {}

  /// Fences the writer before: once this returns, nothing more of its can land.
  fabric::Address admit(const fabric::Address& writer, std::string name) {
    target_.fence();
    return target_.accept(writer, std::move(name));
  }
  /// Keep calling it if the writer flushes by CPU. Returns the number of flushes.
  std::size_t poll() { return target_.poll(); }
  [[nodiscard]] const durable::Platform& platform() const { return target_.platform(); }

 private:
  durable::Target target_;
};

}  // namespace hetbench::wal

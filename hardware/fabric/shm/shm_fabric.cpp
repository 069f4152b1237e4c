#include "hardware/fabric/shm/shm_fabric.hpp"

#include <fcntl.h>
#include <sys/stat.h>

#include "core/log.hpp"
#include "core/pattern.hpp"
#include "hardware/fabric/endpoint_group.hpp"
#include "hardware/fabric/shm/shm_endpoint.hpp"
#include "hardware/injected_faults.hpp"

namespace hetbench::fabric::shm {
namespace {

class ShmRegion final : public Region {
 public:
  ShmRegion(ShmFabric& fabric, std::span<std::byte> bytes, std::uint64_t key, FileDescriptor file)
      : Region(bytes, key, {reinterpret_cast<std::uintptr_t>(bytes.data()), bytes.size(), key}),
        fabric_(fabric),
        file_(std::move(file)) {}

  ~ShmRegion() override {
    // Pages that go with the region are never looked at again, so a late access harms nothing. A
    // peer that is stopped in the middle of one would otherwise hold up the freeing of any region.
    if (file_ && pages().data() != nullptr) {
      fabric_.withdraw(remote().key);
      return;
    }
    try {
      revoke();
    } catch (const Timeout& stuck) {
      // The peer has its own mapping, so nothing here is unsafe to free.
      warn("{}", stuck.what());
    }
  }

  void revoke() override {
    if (!file_) return;
    fabric_.revoke(remote().key);
    file_ = {};
  }

 private:
  ShmFabric& fabric_;
  FileDescriptor file_;
};

class ShmGroup final : public PolledGroup {
 public:
  ShmGroup(ShmFabric& fabric, const GroupOptions& options) : PolledGroup(options) {
    if (options.shared_receives > 0) {
      shared_ = std::make_shared<SharedReceiveQueue>(options.shared_receives);
    }
    while (size() < options.endpoints) {
      adopt(std::make_unique<ShmEndpoint>(fabric, member_options(options), shared_));
    }
  }

 private:
  void submit_receives(std::span<const Receive> batch) override {
    for (const Receive& receive : batch) shared_->post(receive);
  }
  std::size_t reap_receives(std::span<Completion> out) override {
    if (!shared_) return PolledGroup::reap_receives(out);
    return poll_in_turn(shared_turn_, out, [](Endpoint& endpoint, std::span<Completion> rest) {
      return static_cast<ShmEndpoint&>(endpoint).poll_shared_receives(rest);
    });
  }

  std::shared_ptr<SharedReceiveQueue> shared_;
  std::size_t shared_turn_ = 0;
};

FileDescriptor hold_file(const ExternalMemory& memory) {
  if (memory.fd < 0) {
    throw Error(
        "shm can wrap only a shared mapping of a file; give its descriptor, or allocate "
        "the region from the fabric");
  }
  FileDescriptor file(fcntl(memory.fd, F_DUPFD_CLOEXEC, 0));
  struct stat status{};
  if (!file || fstat(file.get(), &status) != 0) {
    throw Error("cannot share descriptor {}: {}", memory.fd, last_error());
  }
  // Peers reopen the file, and could otherwise write where the caller may only read.
  if ((fcntl(file.get(), F_GETFL) & O_ACCMODE) != O_RDWR) {
    throw Error("a region's file must be open for reading and writing");
  }
  const std::uint64_t end = memory.offset + memory.bytes.size();
  if (S_ISREG(status.st_mode) && end > static_cast<std::uint64_t>(status.st_size)) {
    throw Error("the region ends at byte {} of a file of {}; extend the file first", end,
                status.st_size);
  }
  return file;
}

}  // namespace

bool Gate::is_occupied() const {
  return peer_directory && mailbox->activity.load() % 2 == 1 &&
         reinterpret_cast<const Directory*>(peer_directory->data())->owner.alive();
}

void Gate::await_exit(double seconds) const {
  // A later visit sees the change that the caller has just made, so only this one matters.
  const std::uint64_t visit = mailbox->activity.load();
  Waiter(Deadline::after(seconds), "the end of an access by the stopped process of", peer)
      .until([&] { return !is_occupied() || mailbox->activity.load() != visit; });
}

ShmFabric::ShmFabric(const Options& options)
    : options_(options), directory_(sizeof(Directory)), keeper_(directory_->owner) {
  corrupts_ = std::exchange(injected_faults().next_fabric_corrupts, false);
  const bool hostile = options.backend == "hostile";
  const bool delayed = hostile || options.link_latency > 0 || options.link_bandwidth > 0;
  identity_ = {.backend = hostile ? "hostile" : "shm",
               .fidelity = delayed ? Fidelity::kModelled : Fidelity::kSoftware};
  capabilities_ = {.atomicity = hostile ? Atomicity::kAdapter : Atomicity::kGlobal,
                   .last_byte_lands_last = !hostile,
                   .write_waits_for_read = !hostile,
                   .max_message = kGiB,
                   .max_depth = 65536,
                   .max_inline = kMaxInline,
                   .datagrams = true,
                   .max_shared_receives = 65536,
                   .max_mtu = 4096};
}

std::unique_ptr<Region> ShmFabric::register_memory(const ExternalMemory& memory, Access access) {
  FileDescriptor file = hold_file(memory);
  const SharedFile shared = SharedFile::describe(file.get());
  const std::scoped_lock lock(mutex_);
  if (free_slots_.empty()) {
    if (slots_used_ == kMaxRegions) {
      throw Error("shm holds at most {} regions; use fewer and larger ones", kMaxRegions);
    }
    free_slots_.push_back(slots_used_++);
  }
  const std::size_t index = free_slots_.back();
  free_slots_.pop_back();
  // Keys differ between fabrics, so that one from before a restart opens nothing.
  const std::uint64_t key = (mix(directory_.file().inode, ++serial_) | 1) * kMaxRegions + index;
  RegionSlot& slot = directory_->regions[index];
  slot.address = reinterpret_cast<std::uintptr_t>(memory.bytes.data());
  slot.length = memory.bytes.size();
  slot.file = shared;
  slot.offset = memory.offset;
  slot.alignment = static_cast<std::uint32_t>(memory.alignment);
  slot.access = access;
  slot.key.store(key);
  return std::make_unique<ShmRegion>(*this, memory.bytes, key, std::move(file));
}

void ShmFabric::revoke(std::uint64_t key) {
  directory_->regions[key % kMaxRegions].key.store(0);
  const std::scoped_lock lock(mutex_);
  for (const auto& gate : gates_) gate->await_exit(options_.revoke_timeout);
  free_slots_.push_back(key % kMaxRegions);
}

void ShmFabric::withdraw(std::uint64_t key) {
  directory_->regions[key % kMaxRegions].key.store(0);
  const std::scoped_lock lock(mutex_);
  free_slots_.push_back(key % kMaxRegions);
}

void ShmFabric::open_gate(std::shared_ptr<const Gate> gate) {
  const std::scoped_lock lock(mutex_);
  gates_.insert(std::move(gate));
}

void ShmFabric::close_gate(const std::shared_ptr<const Gate>& gate) {
  gate->mailbox->admitted.store(Mailbox::kClosed);
  gate->await_exit(options_.revoke_timeout);
  const std::scoped_lock lock(mutex_);
  gates_.erase(gate);
}

ShmAddress ShmFabric::new_address(const Gate& gate, std::size_t slots) {
  const std::uint64_t token = mix(gate.mailbox.file().inode, ++serial_) | (Mailbox::kClosed + 1);
  return {process_namespace_, token, directory_.file(), gate.mailbox.file(), slots};
}

std::unique_ptr<Wire> ShmFabric::make_wire() {
  if (identity_.backend == "hostile") {
    return make_hostile_wire(mix(options_.seed, ++serial_), corrupts_);
  }
  return identity_.fidelity == Fidelity::kModelled ? make_link_wire(options_, directory_->link)
                                                   : nullptr;
}

std::unique_ptr<Endpoint> ShmFabric::make_endpoint(const EndpointOptions& options) {
  return std::make_unique<ShmEndpoint>(*this, options);
}

std::unique_ptr<EndpointGroup> ShmFabric::make_group(const GroupOptions& options) {
  return std::make_unique<ShmGroup>(*this, options);
}

}  // namespace hetbench::fabric::shm

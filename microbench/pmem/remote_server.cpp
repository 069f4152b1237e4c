#include "microbench/pmem/remote_server.hpp"

#include <algorithm>
#include <atomic>
#include <cstring>

#include <hetbench/group.hpp>

#include "runtime/durable/protocol.hpp"

namespace hetbench::microbench {

RemoteServer::RemoteServer(fabric::Fabric& fabric, pmem::Memory& pool,
                           const RemoteSettings& settings)
    : fabric_(fabric),
      pool_(pool),
      settings_(settings),
      platform_(durable::platform_of(pool.medium(), fabric.identity())),
      flush_(durable::choose_flush(settings.flush, platform_, durable::WeakFlush::kAllow,
                                   pool.name())) {
  if (settings.two_sided) {
    writer_.emplace(pool, settings.store,
                    settings.flush == durable::Flush::kNone ? "none" : "auto");
  }
  if (settings.atomics == Atomics::kDram) {
    words_region_ = fabric.allocate(settings.words_bytes());
    words_ = words_region_->bytes();
  } else if (settings.atomics == Atomics::kPool) {
    words_ = pool.bytes().subspan(settings.layout.footprint, settings.words_bytes());
    if (!settings.two_sided) words_region_ = fabric.wrap(durable::as_external(pool));
  }
  // Each target registers the pool, so a passive server has only one.
  for (std::size_t index = 0; index < (is_active() ? settings.server_threads : 1); ++index) {
    Thread& thread = *threads_.emplace_back(std::make_unique<Thread>(fabric));
    add_handlers(thread, index);
    if (settings.two_sided) continue;
    thread.target = std::make_unique<durable::Target>(fabric, pool, platform_);
    thread.target->on_drop = thread.calls.on_drop;
  }
}

void RemoteServer::add_handlers(Thread& thread, std::size_t index) {
  thread.calls.on_drop = [](const Error& error) { throw error; };
  thread.calls.handle(kDoneCall, [&thread](rpc::Bytes /*request*/, std::span<std::byte> /*reply*/) {
    ++thread.lanes_done;
    return std::size_t{0};
  });
  if (!writer_) return;
  writer_->with_routine([&](auto put) {
    thread.calls.handle(
        kWriteCall, [this, &thread, index, put](rpc::Bytes request, std::span<std::byte> reply) {
          const Layout& layout = settings_.layout;
          std::uint64_t offset = 0;
          if (request.size() != sizeof offset + layout.length)
            throw Error("a write has the wrong length");
          std::memcpy(&offset, request.data(), sizeof offset);
          if (offset > layout.footprint - layout.length) throw Error("a write is outside the pool");
          if (!words_.empty()) update_word(settings_.word_offset(index, thread.atomics++));
          put(offset, request.subspan(sizeof offset));
          std::memcpy(reply.data(), &offset, sizeof offset);
          return sizeof offset;
        });
  });
}

void RemoteServer::update_word(std::size_t offset) const {
  const std::atomic_ref word(*reinterpret_cast<std::uint64_t*>(&words_[offset]));
  if (settings_.compare_swap) {
    std::uint64_t seen = word.load(std::memory_order_relaxed);
    word.compare_exchange_strong(seen, seen + 1);
  } else {
    word.fetch_add(1);
  }
}

std::string RemoteServer::accept(const std::string& client, const std::string& name) {
  const std::vector<std::string> theirs = unpack_strings(client);
  Thread& thread = *threads_[lanes_++ % threads_.size()];
  std::array<std::string, 4> ours = {thread.calls.accept(theirs.at(0), name)};
  if (thread.target) ours[1] = thread.target->accept(theirs.at(1), name);
  if (thread.target && !words_.empty()) {
    fabric::Endpoint& endpoint = *word_endpoints_.emplace_back(fabric_.create_endpoint());
    endpoint.connect(theirs.at(2), name);
    ours[2] = endpoint.address();
    const fabric::RemoteAddress words =
        words_region_->remote().at(words_.data() - words_region_->data());
    ours[3].assign(reinterpret_cast<const char*>(&words), sizeof words);
  }
  return pack_strings(ours);
}

void RemoteServer::clear_words() {
  std::ranges::fill(words_, std::byte{0});
  if (settings_.atomics == Atomics::kPool) pool_.persist(words_);
}

void RemoteServer::serve(std::size_t thread, Deadline deadline) {
  Thread& own = *threads_[thread];
  Waiter waiter(deadline, "writes from", "the clients");
  for (own.lanes_done = 0; own.lanes_done < own.calls.clients();) {
    waiter.until([&] { return (own.target && own.target->poll() > 0) || own.calls.poll() > 0; });
  }
  own.calls.drain(deadline);
}

pmem::Survives RemoteServer::survives() const {
  return writer_ ? writer_->survives() : durable::survives(flush_, platform_);
}

std::uint64_t RemoteServer::sum_of_words() const {
  std::uint64_t sum = 0;
  for (std::size_t offset = 0; offset < words_.size(); offset += kXpLine) {
    sum += std::atomic_ref(*reinterpret_cast<std::uint64_t*>(&words_[offset])).load();
  }
  return sum;
}

}  // namespace hetbench::microbench

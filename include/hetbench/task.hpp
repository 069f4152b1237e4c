#pragma once

#include <atomic>
#include <coroutine>
#include <cstddef>
#include <cstdint>
#include <deque>
#include <exception>
#include <memory>
#include <mutex>
#include <utility>
#include <vector>

#include <hetbench/units.hpp>

namespace hetbench {

/// From a free list of the calling thread, so that starting an operation allocates nothing.
void* allocate_frame(std::size_t bytes);
void free_frame(void* frame, std::size_t bytes) noexcept;

/// An operation in flight: a coroutine that runs when it is awaited or started, and may wait for
/// the network on the way. Destroying it abandons it.
template <class T>
class [[nodiscard]] Task {
 public:
  struct Promise {
    struct BackToCaller : std::suspend_always {
      static std::coroutine_handle<> await_suspend(std::coroutine_handle<Promise> done) noexcept {
        return done.promise().caller;
      }
    };

    // NOLINTNEXTLINE(misc-new-delete-overloads): coroutines use the sized form alone.
    static void* operator new(std::size_t bytes) { return allocate_frame(bytes); }
    static void operator delete(void* frame, std::size_t bytes) { free_frame(frame, bytes); }

    Task get_return_object() { return Task(std::coroutine_handle<Promise>::from_promise(*this)); }
    std::suspend_always initial_suspend() noexcept { return {}; }
    BackToCaller final_suspend() noexcept { return {}; }
    void return_value(T returned) { value = std::move(returned); }
    void unhandled_exception() { error = std::current_exception(); }

    // With one, it is no aggregate, and so is not built from the coroutine's arguments.
    Promise() {}  // NOLINT(modernize-use-equals-default)

    T value{};
    std::exception_ptr error;
    std::coroutine_handle<> caller = std::noop_coroutine();
  };
  using promise_type = Promise;

  Task() = default;
  Task(Task&& other) noexcept : handle_(std::exchange(other.handle_, nullptr)) {}
  Task& operator=(Task&& other) noexcept {
    std::swap(handle_, other.handle_);
    return *this;
  }
  ~Task() {
    if (handle_) handle_.destroy();
  }

  /// Resuming this starts the task.
  [[nodiscard]] std::coroutine_handle<> handle() const { return handle_; }
  [[nodiscard]] bool done() const { return handle_.done(); }
  /// Once it is done. Throws what the task threw.
  T result() {
    if (handle_.promise().error) [[unlikely]] {
      std::rethrow_exception(handle_.promise().error);
    }
    return std::move(handle_.promise().value);
  }

  [[nodiscard]] bool await_ready() const { return false; }
  std::coroutine_handle<> await_suspend(std::coroutine_handle<> caller) {
    handle_.promise().caller = caller;
    return handle_;
  }
  T await_resume() { return result(); }

 private:
  explicit Task(std::coroutine_handle<Promise> handle) : handle_(handle) {}

  std::coroutine_handle<Promise> handle_;
};

/// Lets threads read shared objects without a lock while others replace them. What is retired is
/// freed once every reader that might have seen it has left its section.
class Epochs {
 public:
  /// One for each thread.
  class Reader {
   public:
    explicit Reader(Epochs& epochs);
    Reader(const Reader&) = delete;
    Reader& operator=(const Reader&) = delete;
    ~Reader();

   private:
    friend class Epochs;

    alignas(kCacheLine) std::atomic<std::uint64_t> entered_in_{UINT64_MAX};
    Epochs& epochs_;
  };

  /// Pointers that are loaded during its life are good until its end.
  class Section {
   public:
    explicit Section(Reader& reader) : reader_(reader) {
      reader.entered_in_.exchange(reader.epochs_.now_.load());
    }
    Section(const Section&) = delete;
    Section& operator=(const Section&) = delete;
    ~Section() { reader_.entered_in_.store(UINT64_MAX, std::memory_order_release); }

   private:
    Reader& reader_;
  };

  /// For an object that no new reader can reach.
  void retire(std::shared_ptr<const void> object);

 private:
  alignas(kCacheLine) std::atomic<std::uint64_t> now_{0};
  alignas(kCacheLine) std::mutex mutex_;
  std::vector<const Reader*> readers_;
  std::deque<std::pair<std::uint64_t, std::shared_ptr<const void>>> retired_;
};

}  // namespace hetbench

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

/// Coroutines for operations that wait for the network, and epochs for objects that threads read
/// without a lock. Link `hetbench::tasks`.
namespace hetbench {

/// Returns memory for a coroutine's frame from a free list of the calling thread, so that starting
/// an operation seldom allocates. Any thread may call it. Throws std::bad_alloc.
void* allocate_frame(std::size_t bytes);
/// Puts a frame on the calling thread's free list. `bytes` is what allocate_frame() was given.
void free_frame(void* frame, std::size_t bytes) noexcept;

namespace detail {

/// Keeps what a coroutine returns until its caller takes it.
template <class T>
struct Returned {
  void return_value(T returned) { value = std::move(returned); }
  T take() { return std::move(value); }

  T value{};
};

template <>
struct Returned<void> {
  void return_void() {}
  void take() {}
};

}  // namespace detail

/// An operation in flight: a coroutine that runs when it is awaited or started, and may wait for
/// the network on the way. `T` is void, or can be default-constructed and moved. Destroying a task
/// abandons its operation. One thread at a time may use a task. What the coroutine throws is thrown
/// again by `co_await` or result().
template <class T>
class [[nodiscard]] Task {
 public:
  /// The compiler's side of the coroutine. Programs do not use it.
  struct Promise : detail::Returned<T> {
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
    void unhandled_exception() { error = std::current_exception(); }

    // A constructor keeps the promise from being an aggregate, which the compiler would initialize
    // from the coroutine's arguments.
    Promise() {}  // NOLINT(modernize-use-equals-default)

    std::exception_ptr error;
    std::coroutine_handle<> caller = std::noop_coroutine();
  };
  using promise_type = Promise;

  /// Makes a task with no coroutine, whose handle() is null.
  Task() = default;
  Task(Task&& other) noexcept : handle_(std::exchange(other.handle_, nullptr)) {}
  Task& operator=(Task&& other) noexcept {
    std::swap(handle_, other.handle_);
    return *this;
  }
  ~Task() {
    if (handle_) handle_.destroy();
  }

  /// Returns the coroutine. Resuming it starts the task.
  [[nodiscard]] std::coroutine_handle<> handle() const { return handle_; }
  /// Returns whether the coroutine has returned or thrown. The task must have a coroutine.
  [[nodiscard]] bool done() const { return handle_.done(); }
  /// Returns what the coroutine returned, or throws what it threw. Call it once, after done().
  T result() {
    if (handle_.promise().error) [[unlikely]] {
      std::rethrow_exception(handle_.promise().error);
    }
    return handle_.promise().take();
  }

  /// These three methods let another coroutine run the task with `co_await`.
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
  /// A thread's membership. Each reading thread has its own, which must not outlive the epochs.
  class Reader {
   public:
    /// Joins the epochs. Throws only std::bad_alloc.
    explicit Reader(Epochs& epochs);
    Reader(const Reader&) = delete;
    Reader& operator=(const Reader&) = delete;
    ~Reader();

   private:
    friend class Epochs;

    alignas(kCacheLine) std::atomic<std::uint64_t> entered_in_{UINT64_MAX};
    Epochs& epochs_;
  };

  /// A read-side critical section: a pointer that is loaded during its life stays valid until its
  /// end. The sections of one reader must not nest.
  class Section {
   public:
    /// Enters the section, on the thread that owns the reader.
    explicit Section(Reader& reader) : reader_(reader) {
      reader.entered_in_.exchange(reader.epochs_.now_.load());
    }
    Section(const Section&) = delete;
    Section& operator=(const Section&) = delete;
    ~Section() { reader_.entered_in_.store(UINT64_MAX, std::memory_order_release); }

   private:
    Reader& reader_;
  };

  /// Keeps an object alive until every section that has begun has ended. No new section may be able
  /// to reach the object. Any thread may call it. Throws only std::bad_alloc.
  void retire(std::shared_ptr<const void> object);

 private:
  alignas(kCacheLine) std::atomic<std::uint64_t> now_{0};
  alignas(kCacheLine) std::mutex mutex_;
  std::vector<const Reader*> readers_;
  std::deque<std::pair<std::uint64_t, std::shared_ptr<const void>>> retired_;
};

}  // namespace hetbench

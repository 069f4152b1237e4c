#pragma once

#include <atomic>
#include <condition_variable>
#include <cstdint>
#include <functional>
#include <list>
#include <memory>
#include <mutex>
#include <optional>
#include <span>
#include <string>
#include <thread>
#include <vector>

#include <hetbench/clock.hpp>
#include <hetbench/detail/bell.hpp>
#include <hetbench/error.hpp>
#include <hetbench/gpu.hpp>
#include <hetbench/histogram.hpp>
#include <hetbench/inference.hpp>

namespace hetbench {
struct Benchmark;
}

/// Serves real-time and best-effort inference on one device, under a scheduler of your choice.
/// Implement Scheduler, name it in a Policy, and give that to a Server or to disb_benchmark().
/// Link `hetbench::serving`, and for disb_benchmark() also `hetbench::serving_bench`.
/// examples/own_scheduler.cpp shows its use.
namespace hetbench::serving {

class ClientQueue;
class Dispatcher;
class Tracer;

/// The class of a client.
enum class Urgency { kRealTime, kBestEffort };

/// Padding runs kernels inside a proxy kernel, of which there is one for each of so many classes of
/// register use. The proxy of a class can run the kernels of that class and of lower ones.
inline constexpr unsigned kRegisterClasses = 3;
/// One padded launch runs at most this many kernels, the real-time one included.
inline constexpr unsigned kMostShares = 8;
/// A client may have at most this many preemptible launches in flight. With an event behind each,
/// more could fill a runtime's own queue, and launching would then wait.
inline constexpr std::size_t kLongestDeviceQueue = 500;

/// Returns how many blocks of a register class's proxy kernel fit one compute unit. It also loads
/// that kernel, whose first launch would otherwise be late. Any thread may call it. Throws Error if
/// the device fails.
unsigned proxy_occupancy(gpu::Device& device, unsigned register_class);

/// What a scheduler can know of a kernel before it runs.
struct KernelFacts : inference::KernelProfile {
  unsigned blocks = 0;          ///< The kernel has so many blocks.
  unsigned register_class = 0;  ///< This is the lowest class of proxy kernel that can run it.
};

/// A model on its device, with the facts of its kernels. Any thread may use it.
class ServedModel : public inference::Model {
 public:
  /// Returns a profile for each kernel of an instance.
  using Profiler =
      std::function<std::vector<inference::KernelProfile>(inference::Instance&, Deadline)>;

  /// Uploads the model and profiles it, which takes about eight requests' time. Keep the device
  /// idle meanwhile, or the times will be too long. With a null profiler all times are 0, so the
  /// model takes no part in padding. Throws what inference::Model and the profiler throw.
  ServedModel(gpu::Device& device, inference::CompiledModel compiled, Deadline deadline,
              const Profiler& profiler = inference::profile);

  /// Returns the facts of each kernel, in the order in which a request runs them.
  [[nodiscard]] const std::vector<KernelFacts>& kernels() const { return kernels_; }

 private:
  std::vector<KernelFacts> kernels_;
};

/// Request::wait() throws this if the scheduler stopped serving while the request was pending.
class LostRequest : public Error {
 public:
  using Error::Error;
};

/// The inputs and outputs of one inference. It can be submitted again once it has ended. Any thread
/// may call status() and wait(). Leave its inputs and outputs alone while it is pending.
class Request : public inference::Staging {
 public:
  /// A request is kLost if the scheduler dropped it, and kFailed after any other fault.
  enum class Status { kNew, kPending, kDone, kCancelled, kFailed, kLost };

  /// The moments in a request's life, in monotonic_seconds().
  struct Times {
    double submitted = 0;  ///< The server accepted it.
    double started = 0;    ///< The scheduler queued the copy of its inputs.
    double ended = 0;      ///< The scheduler saw that its outputs had arrived.
  };

  /// `on_end` runs on the scheduler's thread, so it must be brief and must not wait. It may submit
  /// other requests. The request is pending until `on_end` returns, and fails if it throws.
  explicit Request(const inference::Model& model, std::function<void(Request&, Status)> on_end = {})
      : Staging(model), on_end_(std::move(on_end)) {}
  Request(const Request&) = delete;
  Request& operator=(const Request&) = delete;
  /// Waits until the request has ended.
  ~Request();

  /// Returns how far the request has got.
  [[nodiscard]] Status status() const;
  /// Waits until the request is done. Throws Timeout, LostRequest, or Error if the request was
  /// never accepted, was cancelled or failed.
  void wait(Deadline deadline) const;
  /// Returns the times of the latest submission, which are complete once it has ended.
  [[nodiscard]] const Times& times() const { return times_; }

 private:
  friend class ClientQueue;
  friend class Dispatcher;

  void begin(ClientQueue& queue);
  void end(Status status, double now, std::string cause);

  std::function<void(Request&, Status)> on_end_;
  ClientQueue* queue_ = nullptr;
  Times times_;
  mutable std::mutex mutex_;
  mutable std::condition_variable ended_;
  Status status_ = Status::kNew;
  std::string cause_;
};

/// What a scheduler did. ClientQueue keeps the counts, and the scheduler records the times.
struct Statistics {
  /// A preemption lasts from noticing a real-time request until the best-effort streams are idle.
  Histogram preemption;
  Histogram host_queue;       ///< Its first part lasts until nothing more is launched.
  Histogram running_kernels;  ///< Its second lasts until the running kernels have left.
  Histogram device_queue;     ///< Its last part lasts until the queued kernels have passed.
  Histogram choosing;         ///< It takes this long to select the padding of one launch.
  /// So much time passed between the ends of preemptions and the returns to best-effort work.
  double real_time_seconds = 0;
  std::uint64_t padded_launches = 0;   ///< So many real-time launches were padded.
  std::uint64_t padded_blocks = 0;     ///< They ran so many best-effort blocks.
  std::uint64_t repeated_kernels = 0;  ///< So many kernels were evicted and had to be relaunched.
};

/// What a server gives its scheduler: the device, the preemption flag and the statistics. Only the
/// scheduler's thread may use it. Its functions throw Error if the device fails.
class Context {
 public:
  /// Returns the device that the server runs on.
  [[nodiscard]] gpu::Device& device() const { return device_; }

  /// Makes every preemptible kernel leave when it next reads the flag, and does not wait for that.
  /// This holds for kernels launched afterwards too, until lower_flag().
  void raise_flag() { flag_->set(++preemptions_); }
  /// Lets the preemptible kernels that are launched from now on run. Call it once none is in
  /// flight, together with ClientQueue::restore(). It makes no call to the device.
  void lower_flag() { epoch_ = preemptions_; }
  /// Adds a preemption, between two readings of monotonic_seconds(), to the statistics and to the
  /// timeline.
  void record_preemption(double noticed, double idle);

  Statistics statistics;  ///< Server::stop() returns these.

 private:
  friend class ClientQueue;
  friend class Dispatcher;

  Context(gpu::Device& device, Tracer* tracer)
      : device_(device), tracer_(tracer), flag_(device.create_flag()) {}

  gpu::Device& device_;
  Tracer* tracer_;
  std::unique_ptr<gpu::Flag> flag_;
  std::uint32_t preemptions_ = 0;
  std::uint32_t epoch_ = 0;
};

/// When the blocks of a preemptible kernel read the preemption flag.
enum class FlagCheck {
  kAtBlockStart,   ///< A block that has started runs to its end.
  kBetweenPhases,  ///< A running block also leaves, at the end of a step of its inner loop.
};

/// One kernel's part of a padded launch.
struct Share {
  ClientQueue* queue = nullptr;  ///< The kernel is this client's next.
  unsigned blocks = 0;           ///< The launch runs so many of the blocks that it has left.
  unsigned first_unit = 0;       ///< The kernel's compute units start at this one.
  unsigned units = 0;            ///< It has so many compute units.
  unsigned occupancy = 0;        ///< So many of its blocks run at once on each of them.
};

/// One client as a scheduler sees it: its waiting requests, its stream and buffers, and how far its
/// current request has got. A scheduler takes each request through start(), the launches of its
/// kernels, finish() and conclude().
///
/// Only the scheduler's thread may use it. No function waits for the device. They throw Error if
/// the device fails or if they are called out of order, and every pending request then fails.
class ClientQueue {
 public:
  /// How much a client may have under way.
  struct Limits {
    std::size_t device_queue = 0;  ///< So many preemptible launches may be in flight.
    std::size_t requests = 0;      ///< So many requests may be waiting or running.
  };

  /// Allocates the client's buffers. Server::connect() calls it, and a scheduler never does.
  ClientQueue(Context& context, std::string name, const ServedModel& model, Urgency urgency,
              Limits limits, Bell* bell, Deadline deadline);
  ClientQueue(const ClientQueue&) = delete;
  ClientQueue& operator=(const ClientQueue&) = delete;
  /// Waits for the work on its stream.
  ~ClientQueue();

  /// Returns the name that the client connected with.
  [[nodiscard]] const std::string& name() const { return name_; }
  /// Returns the model that all of the client's requests are for.
  [[nodiscard]] const ServedModel& model() const { return model_; }
  /// Returns whether the client is real-time. Its stream then has the higher priority.
  [[nodiscard]] bool is_real_time() const { return urgency_ == Urgency::kRealTime; }

  /// Makes the oldest waiting request the current one, and queues the copy of its inputs. Returns
  /// false, having done nothing, if a request is current already or none is waiting.
  bool start();
  /// Returns the request that has started and is not yet concluded, or null.
  [[nodiscard]] const Request* current() const { return current_; }
  /// Queues the copy of the current request's outputs. Call it once all kernels are launched, and
  /// none of them can still be evicted.
  void finish();
  /// Returns whether finish() has been called for the current request.
  [[nodiscard]] bool is_finishing() const { return finishing_; }
  /// Ends the current request and tells its client, if it is finishing and its outputs have
  /// arrived. Returns whether it did.
  bool conclude() { return finishing_ && conclude_if_done(); }

  /// Returns whether the current request has kernels that are not launched.
  [[nodiscard]] bool has_kernels_left() const {
    return current_ != nullptr && !finishing_ && next_ < model_.kernels().size();
  }
  /// Returns the place of the next kernel to launch in ServedModel::kernels().
  [[nodiscard]] std::size_t next_kernel() const { return next_; }
  /// Returns how many blocks of the next kernel padding has not run.
  [[nodiscard]] unsigned blocks_left() const;

  /// Launches the next kernel on the client's stream.
  void launch_kernel();
  /// Launches all kernels that are left, in as few calls as it can. A whole request is one graph.
  void launch_rest();
  /// Builds a graph of `count` kernels from `first` on. Call it in Scheduler::prepare().
  void prepare_graph(std::size_t first, std::size_t count);
  /// Launches the prepared graph that starts at the next kernel. Returns false if there is none, or
  /// if a timeline is being recorded, which needs each launch on its own.
  bool launch_graph();

  /// Launches a best-effort client's next kernel in the form that Context::raise_flag() evicts. The
  /// launch is in flight until retire() has seen it end. It needs has_room().
  void launch_preemptible(FlagCheck check);
  /// Returns how many preemptible launches are in flight.
  [[nodiscard]] std::size_t in_flight() const { return launched_ - retired_; }
  /// Returns whether the device queue has room for another preemptible launch.
  [[nodiscard]] bool has_room() const { return in_flight() < limits_.device_queue; }
  /// Asks the device about the launches in flight, oldest first, and retires up to `most` that have
  /// ended. Returns how many it retired.
  std::size_t retire(std::size_t most = SIZE_MAX);
  /// Asks only about the newest launch, and retires all if that has ended. Returns whether it has.
  bool retire_if_idle();
  /// Goes back to the first kernel that a preemption left incomplete, if there is one. Call it once
  /// no launch is in flight.
  void restore();

  /// Launches a real-time client's next kernel together with blocks of other clients' next kernels,
  /// as one proxy kernel on this client's stream. The first share is this client's own. The others,
  /// in order of their units, are for best-effort clients whose inputs have arrived and that have
  /// nothing in flight.
  void launch_padded(std::span<const Share> shares);
  /// Returns the next kernel and counts it as launched, for you to launch on a stream of your own
  /// once the client has_inputs(). After the last one, call watch() with that stream.
  const gpu::Launch& take_kernel();
  /// Returns whether the current request's inputs have arrived, so that other streams may run it.
  [[nodiscard]] bool has_inputs();
  /// Notes that the current request's last kernel has just been launched on another stream.
  /// launch_padded() does this itself.
  void watch(gpu::Stream& other) { other.record(*mark_); }
  /// Returns whether the watched stream has run that kernel, after which you may finish().
  [[nodiscard]] bool has_caught_up() const { return mark_->reached(); }

 private:
  friend class Client;
  friend class Dispatcher;
  struct Forms;

  void prepare_preemptible(Bell* bell, Deadline deadline);
  bool admit(Request& request);
  bool conclude_if_done();
  void end(Request& request, Request::Status status, double now, const std::string& cause);
  void require(bool holds, const char* fault) const;
  [[nodiscard]] unsigned first_block() const {
    return next_ == padded_kernel_ ? padded_blocks_ : 0;
  }
  [[nodiscard]] double trace_time() const;
  void trace_launch(double at);

  Context& context_;
  std::string name_;
  const ServedModel& model_;
  Urgency urgency_;
  Limits limits_;
  std::atomic<std::size_t> requests_ = 0;
  std::atomic<std::uint64_t> refusals_ = 0;
  std::vector<Request*> waiting_;  ///< This ring holds the requests from `started_` to `arrived_`.
  std::size_t arrived_ = 0;
  std::size_t started_ = 0;

  inference::Instance instance_;
  std::unique_ptr<Forms> forms_;
  /// This ring has an event for each launch in flight.
  std::vector<std::unique_ptr<gpu::Event>> events_;
  std::size_t launched_ = 0;
  std::size_t retired_ = 0;
  std::unique_ptr<gpu::Event> mark_;  ///< It follows the inputs, a watched kernel, or the outputs.

  Request* current_ = nullptr;
  /// This shares the current request's buffers, which a failed device may write after it has ended.
  std::optional<inference::Staging> buffers_;
  bool has_mark_ = false;
  bool has_inputs_ = false;
  bool finishing_ = false;
  std::size_t next_ = 0;
  std::size_t padded_kernel_ = 0;  ///< The blocks that padding has run belong to this kernel alone.
  unsigned padded_blocks_ = 0;

  std::unique_ptr<gpu::Stream> stream_;  ///< It is last, so that it waits before any buffer goes.
};

/// Decides which kernels go to the device, and when. Apart from prepare(), all calls come from the
/// server's one scheduling thread. If one throws, every pending request fails with its message.
class Scheduler {
 public:
  Scheduler() = default;
  Scheduler(const Scheduler&) = delete;
  Scheduler& operator=(const Scheduler&) = delete;
  /// It is destroyed before the queues, whose buffers any streams of its own may still be using.
  virtual ~Scheduler() = default;

  /// Is called once for each client, before its first request. The call comes from the thread that
  /// connects, perhaps while step() runs, so it may change only the queue.
  virtual void prepare(ClientQueue& /*queue*/) const {}
  /// Is called once for each request, when it has joined the client's queue.
  virtual void on_arrival(ClientQueue& queue) = 0;
  /// Does what can be done now, without waiting, and returns whether it did anything. The server
  /// calls it in a loop and delivers arrivals in between, so a short step notices them sooner. If
  /// it does nothing for 2 s while requests are pending and all clients' streams are idle, they are
  /// lost.
  virtual bool step() = 0;
};

/// A kind of scheduler, under the name that the parameter `scheduler` gives it.
struct Policy {
  std::string name;  ///< Tables and figures show this name.
  /// Makes the scheduler of one server. The context outlives it.
  std::function<std::unique_ptr<Scheduler>(Context&)> make;
  /// Each best-effort client may have so many preemptible launches in flight, unless the user says
  /// otherwise. On an H100 a fourth adds 3 us to a preemption, and nothing to a client's
  /// throughput.
  std::size_t device_queue = 3;
  bool serves_best_effort = true;  ///< If false, the server refuses best-effort requests.
  bool pads = false;               ///< If true, DISB also reports how much was padded.
};

/// How a server runs.
struct ServerOptions {
  std::size_t device_queue = 0;    ///< This replaces Policy::device_queue unless it is 0.
  std::size_t most_requests = 64;  ///< Each client may have so many waiting or running.
  /// With a core of its own the scheduler spins, which is quickest. Otherwise it sleeps.
  bool has_core = false;
  std::optional<int> cpu;  ///< The scheduler's thread is pinned to this CPU.
  /// If requests are pending and nothing happens for so many seconds, they all fail.
  double timeout = 60;
  Tracer* tracer = nullptr;  ///< DISB sets this to record a timeline.
};

class Server;

/// A handle with which any thread submits requests for one model. It is valid while its server is.
class Client {
 public:
  /// Makes the request pending. Returns false if the server has stopped, the client's queue is
  /// full, or the policy does not serve its class. Throws Error if the request is pending already,
  /// or is for another model.
  bool submit(Request& request);
  /// Returns how many requests a running server has refused.
  [[nodiscard]] std::uint64_t dropped() const { return queue_->refusals_; }

 private:
  friend class Server;
  Client(Server& server, ClientQueue& queue) : server_(&server), queue_(&queue) {}

  Server* server_;
  ClientQueue* queue_;
};

/// Runs a scheduler on a thread of its own. The device and the models must outlive it.
class Server {
 public:
  /// Starts the thread. Throws InputError for a device queue of 0 or over kLongestDeviceQueue, or
  /// no room for a request.
  Server(gpu::Device& device, const Policy& policy, const ServerOptions& options = {});
  Server(const Server&) = delete;
  Server& operator=(const Server&) = delete;
  /// Stops, and waits for what the device has begun.
  ~Server();

  /// Adds a client and allocates its buffers. Any thread may call it. Throws Unavailable if the
  /// device has too little memory, and Error if the model is on another device.
  Client connect(const ServedModel& model, Urgency urgency, std::string name = "client");

  /// Cancels the requests that have not ended, and returns what the scheduler did. Call it from one
  /// thread at a time, and never from a request's callback.
  const Statistics& stop();

 private:
  friend class Client;

  bool submit(ClientQueue& queue, Request& request);
  void serve();
  void take_arrivals();
  void close(Request::Status status, const std::string& cause);

  gpu::Device& device_;
  ServerOptions options_;
  bool serves_best_effort_;
  Bell bell_;
  /// It comes before the queues, whose kernels read its flag until they end.
  std::unique_ptr<Dispatcher> dispatcher_;
  std::list<ClientQueue> queues_;

  std::mutex mutex_;
  std::vector<Request*> arrivals_;
  std::vector<ClientQueue*> taken_;
  std::atomic<bool> has_arrivals_ = false;
  std::atomic<bool> stopping_ = false;
  bool is_closed_ = false;
  std::thread thread_;
};

/// Declares the benchmark `reef/disb`, which plays DISB's workloads and checks every output. The
/// policies are the values of its parameter `scheduler`, and the first is the default. Throws Error
/// if there is none, or two have one name. Any thread may call it.
Benchmark disb_benchmark(std::vector<Policy> policies);

}  // namespace hetbench::serving

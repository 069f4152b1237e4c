#pragma once

#include <list>
#include <thread>

#include "systems/reef/scheduler/dispatcher.hpp"

/// Serves real-time and best-effort inference on one device. examples/serving.cpp shows its use.
namespace hetbench::reef {

struct ServerOptions {
  Policy policy = Policy::kReef;
  /// Best-effort kernels in flight for each client. 0 is 3, or 500 for Policy::kWait.
  std::size_t device_queue = 0;
  std::size_t most_requests = 64;  ///< Waiting or running, for each client.
  /// With a core of its own the scheduler spins, which is quickest. Otherwise it sleeps.
  bool has_core = false;
  std::optional<int> cpu;
  /// With work in flight and no progress for so many seconds, every request fails.
  double timeout = 60;
  Tracer* tracer = nullptr;
};

class Server;

/// A queue of requests for one model. It lives as long as its server.
class Client {
 public:
  /// From any thread. False if the server has stopped; false and counted if the queue is full, or
  /// the policy serves no best-effort client.
  bool submit(Request& request);
  [[nodiscard]] std::uint64_t dropped() const { return lane_->refusals(); }

 private:
  friend class Server;
  Client(Server& server, Lane& lane) : server_(&server), lane_(&lane) {}

  Server* server_;
  Lane* lane_;
};

/// The device and the models must outlive it.
class Server {
 public:
  explicit Server(gpu::Device& device, const ServerOptions& options = {});
  Server(const Server&) = delete;
  Server& operator=(const Server&) = delete;
  /// Stops, and waits for what the device has begun.
  ~Server();

  /// From any thread. It allocates the client's buffers.
  Client connect(const ServedModel& model, Urgency urgency, std::string name = "client");

  /// Cancels the requests that have not ended. Not from a request's callback.
  const Statistics& stop();

 private:
  friend class Client;

  bool submit(Lane& lane, Request& request);
  void serve();
  void take_arrivals();
  void close(Request::Status status, const std::string& cause);

  gpu::Device& device_;
  ServerOptions options_;
  Bell bell_;
  Dispatcher dispatcher_;  ///< Before the lanes, whose kernels read its flag until they end.
  std::list<Lane> lanes_;

  std::mutex mutex_;
  std::vector<Request*> arrivals_;
  std::vector<Request*> taken_;
  std::atomic<bool> has_arrivals_ = false;
  std::atomic<bool> stopping_ = false;
  bool is_closed_ = false;
  std::thread thread_;
};

}  // namespace hetbench::reef

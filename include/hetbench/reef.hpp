#pragma once

#include <vector>

#include <hetbench/gpu.hpp>
#include <hetbench/inference.hpp>
#include <hetbench/serving.hpp>

/// REEF (Han et al., OSDI'22) and its baselines, as policies for serving::Server. Link
/// `hetbench::reef`. examples/serving.cpp shows its use. Any thread may call these functions, which
/// only describe a policy and cannot fail.
namespace hetbench::reef {

using inference::compile;
using inference::Instance;
using inference::Model;
using inference::sample_input;
using serving::Client;
using serving::Request;
using serving::ServedModel;
using serving::ServerOptions;
using serving::Urgency;

/// Returns `reef`, which combines reset-based preemption with dynamic kernel padding.
serving::Policy reef_policy();
/// Returns `reset_only`, which is REEF without padding.
serving::Policy reset_only_policy();
/// Returns `evict`, which evicts queued kernels but lets running blocks end.
serving::Policy evict_policy();
/// Returns `wait`, which sends the rest of each preempted request through the device's queue.
serving::Policy wait_policy();
/// Returns `streams`, which runs all requests at once on streams of two priorities.
serving::Policy streams_policy();
/// Returns `sequential`, which runs one request at a time, real-time ones first.
serving::Policy sequential_policy();
/// Returns `rt_only`, which serves no best-effort client.
serving::Policy rt_only_policy();

/// Returns all of these, with `reef` first.
inline std::vector<serving::Policy> policies() {
  return {reef_policy(),    reset_only_policy(), evict_policy(),  wait_policy(),
          streams_policy(), sequential_policy(), rt_only_policy()};
}

/// A serving::Server under reef_policy(), with the same errors and thread rules.
class Server : public serving::Server {
 public:
  /// Starts the scheduler's thread.
  explicit Server(gpu::Device& device, const ServerOptions& options = {})
      : serving::Server(device, reef_policy(), options) {}
};

}  // namespace hetbench::reef

#include "workloads/serving/checking_client.hpp"

#include <sys/prctl.h>

#include <algorithm>
#include <cstring>

#include "core/median.hpp"
#include "hardware/topology/affinity.hpp"
#include "runtime/inference/model_case.hpp"

namespace hetbench::serving {

Check identical_outputs_check() {
  return {"outputs_identical",
          "Every request gave, bit for bit, the outputs that it gives undisturbed"};
}

Demand serving_demand(const Params& params, std::uint64_t memory, double extra_seconds) {
  Demand demand = compute_demand(params, memory, extra_seconds);
  ++demand.ranks.front().threads;
  return demand;
}

ServerOptions place_server(const Rank& rank, const gpu::Device& device, const Params& params) {
  const int cpu = rank.cpus.back();
  if (!device.properties().is_gpu()) pin_this_thread(cpu);
  prctl(PR_SET_TIMERSLACK, 1);  // Otherwise every sleep would last 50 us longer.
  return {.device_queue = params[kQueueDepth].value_or(0),
          .has_core = std::ranges::count(rank.cpus, cpu) == 1,
          .cpu = cpu,
          .timeout = rank.deadline.seconds_left()};
}

KnownModel::KnownModel(gpu::Device& device, inference::CompiledModel compiled, Deadline deadline,
                       const ServedModel::Profiler& profiler)
    : served_(device, std::move(compiled), deadline, profiler) {
  inference::Instance instance(served_);
  const auto stream = device.create_stream();
  const Deadline enough = Deadline::after(0.05);
  std::vector<double> times;
  while (times.size() < 3 || !enough.expired()) {
    const std::size_t variant = times.size() % kVariants;
    if (times.size() < kVariants) set_inputs(instance, {}, variant);
    const double start = monotonic_seconds();
    instance.infer(*stream, deadline);
    if (times.size() < kVariants)
      expected_.at(variant).assign(instance.output_bytes().begin(), instance.output_bytes().end());
    times.push_back(monotonic_seconds() - start);
  }
  alone_ = median(times);
}

CheckingClient::CheckingClient(Server& server, const KnownModel& model, Urgency urgency,
                               const std::string& name,
                               const std::function<void(Request&, Request::Status)>& on_end)
    : model_(&model), client_(server.connect(model.served(), urgency, name)) {
  for (std::size_t variant = 0; variant < requests_.size(); ++variant) {
    requests_.at(variant) = std::make_unique<Request>(model.served(), on_end);
    set_inputs(*requests_.at(variant), {}, variant);
  }
}

bool CheckingClient::submit() {
  turn_ = (turn_ + 1) % requests_.size();
  return client_.submit(current());
}

const Request::Times& CheckingClient::collect(Deadline deadline) {
  current().wait(deadline);
  const std::span<std::byte> outputs = current().output_bytes();
  identical_ &= outputs.empty() ||
                std::memcmp(outputs.data(), model_->expected(turn_).data(), outputs.size()) == 0;
  std::ranges::fill(outputs.first(std::min<std::size_t>(outputs.size(), 4096)),
                    std::byte{0xff});  // The next request has to write them again.
  return current().times();
}

}  // namespace hetbench::serving

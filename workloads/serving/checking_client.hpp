#pragma once

#include <array>

#include <hetbench/serving.hpp>
#include <hetbench/setup.hpp>

/// These are the parts that all benchmarks of a scheduler share.
namespace hetbench::serving {

inline constexpr param::CountOrWord kQueueDepth{
    .name = "queue_depth",
    .fallback = "auto",
    .min = 1,
    .max = kLongestDeviceQueue,
    .help =
        "Best-effort kernels that a client has in the device's queue; auto is 3, or all for wait"};

Check identical_outputs_check();

/// Asks for the device's threads, and one more for the scheduler.
Demand serving_demand(const Params& params, std::uint64_t memory, double extra_seconds);

/// Gives the scheduler the rank's last CPU. On the host device the calling thread moves there too,
/// out of the device's way.
ServerOptions place_server(const Rank& rank, const gpu::Device& device, const Params& params);

/// A model, with two sets of inputs and the outputs that they give undisturbed. Requests take them
/// in turn, so that what the one before left in the buffers is never right.
class KnownModel {
 public:
  static constexpr std::size_t kVariants = 2;

  KnownModel(gpu::Device& device, inference::CompiledModel compiled, Deadline deadline,
             const ServedModel::Profiler& profiler = inference::profile);

  [[nodiscard]] const ServedModel& served() const { return served_; }
  /// Returns the median seconds of a request on the idle device.
  [[nodiscard]] double alone() const { return alone_; }
  [[nodiscard]] std::span<const std::byte> expected(std::size_t variant) const {
    return expected_.at(variant);
  }

 private:
  ServedModel served_;
  std::array<std::vector<std::byte>, kVariants> expected_;
  double alone_ = 0;
};

/// A client with one request at a time, whose outputs it compares bit for bit.
class CheckingClient {
 public:
  CheckingClient(Server& server, const KnownModel& model, Urgency urgency, const std::string& name,
                 const std::function<void(Request&, Request::Status)>& on_end = {});

  /// Returns false if the server did not take the request.
  bool submit();
  [[nodiscard]] bool is_pending() const { return current().status() == Request::Status::kPending; }
  /// Waits for the request, and compares its outputs.
  const Request::Times& collect(Deadline deadline);
  [[nodiscard]] bool all_identical() const { return identical_; }

 private:
  [[nodiscard]] Request& current() const { return *requests_.at(turn_); }

  const KnownModel* model_;
  Client client_;
  std::array<std::unique_ptr<Request>, KnownModel::kVariants> requests_;
  std::size_t turn_ = 0;
  bool identical_ = true;
};

}  // namespace hetbench::serving

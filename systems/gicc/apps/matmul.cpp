#include <hetbench/units.hpp>

#include "systems/gicc/apps/application.hpp"
#include "systems/gicc/apps/ring_product.hpp"
#include "workloads/stencil/inputs.hpp"

namespace hetbench::gicc::apps {
namespace {

class MatmulApplication final : public Application {
 public:
  MatmulApplication(Group& group, gpu::Device& device, const stencil::Grid& grid,
                    const Options& options)
      : side_(grid.side),
        ranks_(group.size()),
        slab_(grid, group.rank(), ranks_),
        rows_(round_up(slab_.layers, RingProduct::kTile)),
        depth_(round_up(side_, RingProduct::kTileDepth)),
        width_(round_up((side_ + ranks_ - 1) / ranks_, RingProduct::kTile)),
        runtime_(group, device, make_plan(group.rank()), options),
        a_(device.allocate(rows_ * depth_ * sizeof(float))),
        c_(device.allocate(rows_ * width_ * ranks_ * sizeof(float))),
        stripe_(own_stripe(group.rank())) {
    std::vector<float> a(rows_ * depth_);
    for (std::size_t row = 0; row < slab_.layers; ++row) {
      for (std::size_t k = 0; k < side_; ++k) {
        a[row * depth_ + k] = stencil::factor_entry(0, slab_.first + row, k);
      }
    }
    runtime_.stream().upload<float>(a_.data<float>(), a, Deadline::after(60));
    arguments_.a = a_.data<float>();
    arguments_.c = c_.data<float>();
    arguments_.rows = static_cast<std::uint32_t>(rows_);
    arguments_.depth = static_cast<std::uint32_t>(depth_);
    arguments_.width = static_cast<std::uint32_t>(width_);
  }

  Timing run(std::size_t steps, Deadline deadline) override {
    runtime_.stream().clear(c_.data(), c_.size());
    runtime_.stream().clear(runtime_.at(arguments_.odd.stripe), stripe_.size() * sizeof(float));
    runtime_.stream().upload<float>(runtime_.at<float>(arguments_.even.stripe), stripe_, deadline);
    const std::size_t tiles = rows_ / RingProduct::kTile * (width_ / RingProduct::kTile);
    const auto blocks = std::min<std::size_t>(runtime_.most_blocks<RingProduct>(), tiles);
    return runtime_.run<RingProduct>(arguments_, {steps * ranks_, static_cast<unsigned>(blocks)},
                                     deadline);
  }

  Result result(Deadline deadline) override {
    const std::size_t pitch = width_ * ranks_;
    const auto padded = runtime_.stream().download(c_.data<float>(), rows_ * pitch, deadline);
    Result own{side_};
    for (std::size_t row = 0; row < slab_.layers; ++row) {
      const std::span cells = std::span(padded).subspan(row * pitch, side_);
      own.cells.insert(own.cells.end(), cells.begin(), cells.end());
    }
    return own;
  }

  Runtime& runtime() override { return runtime_; }

 private:
  Plan make_plan(std::size_t rank) {
    Plan plan;
    const std::uint64_t bytes = depth_ * width_ * sizeof(float);
    for (RingProduct::Turn* turn : {&arguments_.even, &arguments_.odd}) {
      turn->stripe = plan.reserve(bytes);
      turn->arrived = plan.add_signal();
    }
    arguments_.vacated = plan.add_signal();
    if (ranks_ == 1) return plan;
    const auto pass = [&](RingProduct::Turn& turn, Offset to) {
      turn.pass = plan.add_batch({{.peer = static_cast<std::uint32_t>((rank + ranks_ - 1) % ranks_),
                                   .local = turn.stripe,
                                   .remote = to,
                                   .bytes = bytes,
                                   .signal = turn.arrived}});
    };
    pass(arguments_.even, arguments_.odd.stripe);
    pass(arguments_.odd, arguments_.even.stripe);
    arguments_.vacate = plan.add_batch(
        {{.peer = static_cast<std::uint32_t>((rank + 1) % ranks_), .signal = arguments_.vacated}});
    return plan;
  }

  [[nodiscard]] std::vector<float> own_stripe(std::size_t rank) const {
    constexpr std::size_t kTile = RingProduct::kTile;
    std::vector<float> stripe(depth_ * width_);
    for (std::size_t k = 0; k < side_; ++k) {
      for (std::size_t i = 0; i < width_ && rank * width_ + i < side_; ++i) {
        stripe[(i / kTile * depth_ + k) * kTile + i % kTile] =
            stencil::factor_entry(1, k, rank * width_ + i);
      }
    }
    return stripe;
  }

  std::size_t side_;
  std::size_t ranks_;
  stencil::Slab slab_;
  std::size_t rows_;
  std::size_t depth_;
  std::size_t width_;
  RingProduct::Arguments arguments_{};
  Runtime runtime_;
  gpu::Buffer a_;
  gpu::Buffer c_;
  std::vector<float> stripe_;
};

}  // namespace

std::unique_ptr<Application> make_matmul(Group& group, gpu::Device& device,
                                         const stencil::Grid& grid, const Options& options) {
  if (grid.layers < group.size()) {
    throw InputError("a grid of {} is too small for {} ranks", grid.layers, group.size());
  }
  return std::make_unique<MatmulApplication>(group, device, grid, options);
}

}  // namespace hetbench::gicc::apps

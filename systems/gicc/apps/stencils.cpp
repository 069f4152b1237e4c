#include <hetbench/units.hpp>

#include "systems/gicc/apps/application.hpp"
#include "systems/gicc/apps/fields.hpp"
#include "workloads/stencil/inputs.hpp"

namespace hetbench::gicc::apps {
namespace {

struct Shape {
  std::size_t radius;
  std::size_t layer_floats;
  std::size_t tiles;
  bool periodic;
};

/// What the two stencils share: the buffers, and the plan of their halos.
class Stencil : public Application {
 public:
  Runtime& runtime() override { return runtime_; }

 protected:
  Stencil(Group& group, gpu::Device& device, const stencil::Grid& grid, const Options& options,
          const Shape& shape)
      : grid_(grid),
        slab_(grid, group.rank(), group.size()),
        shape_(shape),
        runtime_(group, device, make_plan(group), options) {
    layout_.epoch = runtime_.epoch(layout_.halos, Deadline::after(60));
  }

  template <class Field>
  Timing advance(const Field& field, std::size_t steps, Deadline deadline) {
    using Kernel = HaloExchange<Field>;
    const std::size_t items = shape_.tiles * (2 + slab_.layers / Field::kTileLayers);
    const auto blocks = std::min<std::size_t>(runtime_.most_blocks<Kernel>(), items);
    const Timing timing =
        runtime_.run<Kernel>({layout_, field}, {steps, static_cast<unsigned>(blocks)}, deadline);
    layout_.epoch += steps;
    return timing;
  }

  [[nodiscard]] float* buffer(std::uint64_t turn) const {
    return runtime_.at<float>(layout_.buffers + turn % 2 * layout_.buffer_bytes);
  }

  /// Returns this rank's layers as they were `back` steps before the last.
  std::vector<float> download(std::uint64_t back, Deadline deadline) const {
    return runtime_.stream().download(
        buffer(layout_.epoch + 1 + back) + shape_.radius * shape_.layer_floats,
        slab_.layers * shape_.layer_floats, deadline);
  }

  const stencil::Grid grid_;
  const stencil::Slab slab_;
  const Shape shape_;
  HaloLayout layout_{};
  Runtime runtime_;

 private:
  Plan make_plan(const Group& group) {
    const std::size_t ranks = group.size();
    const std::size_t radius = shape_.radius;
    if (grid_.layers < radius * ranks) {
      throw InputError("a grid of {} is too small for {} ranks, which need {} layers each",
                       grid_.layers, ranks, radius);
    }
    const std::uint64_t layer = shape_.layer_floats * sizeof(float);
    Plan plan;
    layout_.buffer_bytes = round_up((slab_.most + 2 * radius) * layer, 128);
    layout_.buffers = plan.reserve(2 * layout_.buffer_bytes);
    layout_.layers = static_cast<std::uint32_t>(slab_.layers);
    layout_.tiles = static_cast<std::uint32_t>(shape_.tiles);
    const Signal from_before = plan.add_signal();
    const Signal from_after = plan.add_signal();
    std::vector<Transfer> halos;
    const auto send = [&](std::size_t peer, std::size_t from, std::size_t to, Signal signal) {
      halos.push_back({.peer = static_cast<std::uint32_t>(peer),
                       .local = layout_.buffers + from * layer,
                       .remote = layout_.buffers + to * layer,
                       .bytes = radius * layer,
                       .signal = signal,
                       .turns = 2,
                       .stride = layout_.buffer_bytes});
    };
    if (shape_.periodic || group.rank() > 0) {
      const std::size_t peer = (group.rank() + ranks - 1) % ranks;
      send(peer, radius, radius + stencil::Slab(grid_, peer, ranks).layers, from_after);
      layout_.from_before = from_before;
    }
    if (shape_.periodic || group.rank() + 1 < ranks) {
      send((group.rank() + 1) % ranks, slab_.layers, 0, from_before);
      layout_.from_after = from_after;
    }
    layout_.halos = plan.add_batch(halos);
    return plan;
  }
};

class JacobiApplication final : public Stencil {
 public:
  JacobiApplication(Group& group, gpu::Device& device, const stencil::Grid& grid,
                    const Options& options)
      : Stencil(group, device, grid, options,
                {JacobiField::kRadius, grid.side, (grid.side - 2) / JacobiField::kTileColumns + 1,
                 true}),
        initial_((slab_.layers + 2) * grid.side) {
    for (std::size_t row = 0; row < slab_.layers; ++row) {
      float* const cells = &initial_[(row + 1) * grid.side];
      cells[0] = cells[grid.side - 1] = stencil::jacobi_side(grid, slab_.first + row);
    }
  }

  Timing run(std::size_t steps, Deadline deadline) override {
    for (const int turn : {0, 1}) runtime_.stream().upload<float>(buffer(turn), initial_, deadline);
    return advance(JacobiField{static_cast<std::uint32_t>(grid_.side)}, steps, deadline);
  }

  Result result(Deadline deadline) override {
    return {grid_.side, download(0, deadline), download(1, deadline)};
  }

 private:
  std::vector<float> initial_;
};

class MinimodApplication final : public Stencil {
 public:
  MinimodApplication(Group& group, gpu::Device& device, const stencil::Grid& grid,
                     const Options& options)
      : Stencil(group, device, grid, options,
                {MinimodField::kRadius, padded(grid.side) * padded(grid.side),
                 (grid.side - 1) / MinimodField::kTileRows + 1, false}),
        device_(device),
        phi_(device.allocate(layout_.buffer_bytes)) {
    const std::size_t source = grid.layers / 2 - slab_.first;
    field_ = {.medium = stencil::acoustic_medium(),
              .side = static_cast<std::uint32_t>(grid.side),
              .source_layer = source < slab_.layers ? static_cast<std::uint32_t>(source) : kNone,
              .own_layers = upload_axis(grid.layers, slab_.first),
              .across = upload_axis(grid.side, 0),
              .phi = phi_.data<float>()};
  }

  Timing run(std::size_t steps, Deadline deadline) override {
    gpu::Stream& stream = runtime_.stream();
    stream.clear(buffer(0), 2 * layout_.buffer_bytes);
    stream.clear(phi_.data(), phi_.size());
    if (wavelet_.size() < steps * sizeof(float)) wavelet_ = upload(stencil::source_wavelet(steps));
    stream.wait(deadline);
    field_.wavelet = wavelet_.data<float>();
    return advance(field_, steps, deadline);
  }

  Result result(Deadline deadline) override { return {shape_.layer_floats, download(0, deadline)}; }

 private:
  static std::size_t padded(std::size_t side) {
    return side + std::size_t{2} * MinimodField::kRadius;
  }

  gpu::Buffer upload(const std::vector<float>& values) const {
    gpu::Buffer made = device_.allocate(values.size() * sizeof(float));
    runtime_.stream().upload<float>(made.data<float>(), values, Deadline::after(60));
    return made;
  }

  MinimodField::Axis upload_axis(std::size_t cells, std::size_t first) {
    const stencil::AxisDamping axis = stencil::damping_along(cells);
    return {tables_.emplace_back(upload(axis.e)).data<float>() + first,
            tables_.emplace_back(upload(axis.slope)).data<float>() + first};
  }

  gpu::Device& device_;
  gpu::Buffer phi_;
  gpu::Buffer wavelet_;
  std::vector<gpu::Buffer> tables_;
  MinimodField field_{};
};

}  // namespace

std::unique_ptr<Application> make_jacobi(Group& group, gpu::Device& device,
                                         const stencil::Grid& grid, const Options& options) {
  if (std::min(grid.side, grid.layers) < 3) throw InputError("Jacobi needs a grid of 3 or more");
  return std::make_unique<JacobiApplication>(group, device, grid, options);
}

std::unique_ptr<Application> make_minimod(Group& group, gpu::Device& device,
                                          const stencil::Grid& grid, const Options& options) {
  constexpr std::size_t kBothShells = std::size_t{2} * stencil::Acoustic::kShell;
  if (std::min(grid.side, grid.layers) <= kBothShells) {
    throw InputError("Minimod needs a grid of over {}, the width of its shell", kBothShells);
  }
  return std::make_unique<MinimodApplication>(group, device, grid, options);
}

}  // namespace hetbench::gicc::apps

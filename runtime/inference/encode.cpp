#include "runtime/inference/encode.hpp"

#include <algorithm>

namespace hetbench::inference {
namespace {

/// Every size fits 32 bits, since no tensor has more than dnn::kMostElements.
std::uint32_t narrow(std::int64_t size) { return static_cast<std::uint32_t>(size); }
Divisor divisor(std::int64_t size) { return Divisor(narrow(std::max<std::int64_t>(size, 1))); }

class Encoder {
 public:
  Encoder(const Program& program, const Operation& operation,
          const std::function<float*(TensorId)>& address_of, const gpu::Properties& device)
      : operation_(operation),
        address_of_(address_of),
        units_(device.units),
        vectorized_(device.vectorized),
        count_(narrow(operation.output.view.count())),
        to_(address_of(operation.output.tensor) + operation.output.view.start()) {
    const bool maps = std::holds_alternative<MapWork>(operation.work);
    std::int64_t elements = count_;
    for (const Operand& input : operation.inputs) {
      if (input) elements += maps ? input.view.distinct() : program.tensors[input.tensor].elements;
    }
    bytes_ = static_cast<double>(elements * sizeof(float));
  }

  CompiledKernel operator()(const MapWork& work) const {
    Map::Arguments a{.to = to_,
                     .place = operation_.output.view.indexer(),
                     .count = count_,
                     .step_count = narrow(std::ssize(work.steps))};
    for (std::size_t i = 0; i < operation_.inputs.size(); ++i) {
      a.operands[i] = {input(i), operation_.inputs[i].view.indexer()};
    }
    std::ranges::copy(work.steps, a.steps);
    return result<Map>(ceil_div(count_, Map::kElements), a, a.step_count,
                       static_cast<double>(operation_.inputs.size()));
  }

  CompiledKernel operator()(const GatherWork& work) const {
    CompiledKernel encoded = result<Gather>(ceil_div(count_, Gather::kElements),
                                            {to_, input(0), input(1), divisor(work.inner),
                                             divisor(work.picks), narrow(work.axis), count_},
                                            0, 2);
    encoded.cost.bytes = sizeof(float) * (2.0 * count_ + static_cast<double>(work.picks));
    return encoded;
  }

  CompiledKernel operator()(const RowsWork& work) const {
    const std::uint32_t length = narrow(work.length);
    const std::uint32_t rows = reduces(work.function) ? count_ : count_ / length;
    // Where rows are interleaved, neighbouring threads already read neighbouring words.
    unsigned lane_bits = work.inner > 1 || length < 16 ? 0
                         : length < 128                ? 3
                         : length < 8192               ? 5
                                                       : 8;
    // Too few rows for the units are shared by more threads, as long as each keeps some elements.
    while (lane_bits > 0 && lane_bits < 8 && length >> lane_bits >= 8 &&
           ceil_div(rows, Rows::kThreads >> lane_bits) < units_)
      ++lane_bits;
    const double per_element = reduces(work.function) ? 1 : 7;
    return result<Rows>(ceil_div(rows, Rows::kThreads >> lane_bits),
                        {to_, input(kData), input(kWeights), input(kBias), work.function, rows,
                         length, divisor(work.inner), lane_bits, work.epsilon},
                        per_element * (reduces(work.function) ? length : 1),
                        ceil_div(length, 4U << lane_bits));
  }

  CompiledKernel operator()(const ProductWork& work) const {
    const std::uint32_t rows = narrow(work.rows);
    const std::uint32_t columns = narrow(work.columns);
    const std::uint32_t depth = narrow(work.depth);
    ProductArguments a{.c = to_,
                       .a = input(kData),
                       .b = input(kWeights),
                       .rows = rows,
                       .columns = columns,
                       .depth = depth,
                       .a_row = work.data_by_columns ? 1 : depth,
                       .a_depth = work.data_by_columns ? rows : 1,
                       .b_depth = work.weights_by_columns ? 1 : columns,
                       .b_column = work.weights_by_columns ? depth : 1,
                       .finish = finish(),
                       .a_batch = operation_.inputs[kData].view.indexer(),
                       .b_batch = operation_.inputs[kWeights].view.indexer()};
    if (rows > 1 || a.b_depth != 1) return tiled<Factor::kMatrix>(a);
    a.column_tiles = divisor(ceil_div(columns, VectorProduct::kColumns));
    return result<VectorProduct>(count_ / columns * a.column_tiles.value(), a, 2.0 * depth,
                                 ceil_div(depth, 8 * VectorProduct::kLanes));
  }

  CompiledKernel operator()(const WindowWork& work) const {
    constexpr std::int64_t kFewestRows = 8;
    const auto& [z, y, x] = work.axes;
    const bool convolves = work.function == WindowFunction::kConvolve;
    const bool is_flat = z.size == 1 && z.taps == 1 && z.outputs == 1 && z.before == 0;
    if (convolves && is_flat && work.channels / work.groups >= kFewestRows) return as_product(work);
    const auto taps =
        static_cast<double>(work.product_of(&WindowAxis::taps) * work.inputs_per_group);
    return result<Window>(ceil_div(count_, Window::kThreads),
                          {.to = to_,
                           .from = input(kData),
                           .weights = input(kWeights),
                           .function = work.function,
                           .count = count_,
                           .axes = {z, y, x},
                           .outputs = {divisor(z.outputs), divisor(y.outputs), divisor(x.outputs)},
                           .channels = divisor(work.channels),
                           .outputs_per_group = divisor(work.channels / work.groups),
                           .inputs_per_group = narrow(work.inputs_per_group),
                           .finish = finish()},
                          convolves ? 2 * taps : taps, taps / x.taps);
  }

  CompiledKernel operator()(const BusyWork& work) const {
    return result<Busy>(count_, {to_, input(0), work.ticks, work.ticks_per_phase}, 1, 1);
  }

 private:
  [[nodiscard]] const float* input(std::size_t index) const {
    const Operand& operand = operation_.inputs[index];
    return operand ? address_of_(operand.tensor) + operand.view.start() : nullptr;
  }

  [[nodiscard]] Finish finish() const {
    return {input(kBias), input(kResidual), operation_.scale, operation_.low, operation_.high};
  }

  template <class K>
  [[nodiscard]] CompiledKernel result(unsigned blocks, const typename K::Arguments& arguments,
                                      double flops_per_output, double dependent_loads) const {
    return {operation_.name,
            std::make_shared<const Call>(Call{CallOf<K>{blocks, arguments}}),
            {flops_per_output * count_, bytes_, dependent_loads}};
  }

  /// Computes a convolution as the weights times the patches, for each group of each image.
  [[nodiscard]] CompiledKernel as_product(const WindowWork& work) const {
    const auto& [z, y, x] = work.axes;
    const std::int64_t rows = work.channels / work.groups;
    const std::int64_t columns = work.product_of(&WindowAxis::outputs);
    const std::int64_t depth = work.inputs_per_group * work.product_of(&WindowAxis::taps);
    const std::int64_t images = count_ / (work.channels * columns);
    const std::int64_t group_size = work.inputs_per_group * work.product_of(&WindowAxis::size);
    const ProductArguments a{.c = to_,
                             .a = input(kWeights),
                             .b = input(kData),
                             .rows = narrow(rows),
                             .columns = narrow(columns),
                             .depth = narrow(depth),
                             .a_row = narrow(depth),
                             .a_depth = 1,
                             .b_depth = narrow(columns),
                             .b_column = 1,
                             .groups = divisor(work.groups),
                             .rows_are_channels = true,
                             .finish = finish(),
                             .patches = {divisor(x.outputs),
                                         divisor(x.taps),
                                         divisor(y.taps),
                                         {y.size, x.size},
                                         {y.stride, x.stride},
                                         {y.dilation, x.dilation},
                                         {y.before, x.before}},
                             .a_batch = View({images, work.groups}, {0, rows * depth}).indexer(),
                             .b_batch = View({images * work.groups}, {group_size}).indexer()};
    const bool is_pointwise = std::ranges::all_of(work.axes, [](const WindowAxis& axis) {
      return axis.taps == 1 && axis.stride == 1 && axis.outputs == axis.size;
    });
    return is_pointwise ? tiled<Factor::kMatrix>(a) : tiled<Factor::kPatches>(a);
  }

  /// Large tiles load less for each sum, but may leave units idle or be mostly empty. So the time
  /// of the busiest unit decides. The relative costs were measured on an H100.
  template <Factor kFactor>
  [[nodiscard]] CompiledKernel tiled(const ProductArguments& a) const {
    const std::uint32_t batch = count_ / (a.rows * a.columns);
    if (vectorized_) {
      // The CPU's own body skips what is empty, and loses more by a small tile than it can gain.
      const std::uint32_t large = batch * ceil_div(a.rows, 128) * ceil_div(a.columns, 128);
      const bool fills = a.rows > 64 && a.columns > 64 && large >= units_;
      return fills ? in_tiles<128, kFactor>(a, batch) : in_tiles<64, kFactor>(a, batch);
    }
    const auto time_of = [&]<unsigned kTile>(Product<kTile, kFactor>, double per_depth) {
      constexpr unsigned kSlab = Product<kTile, kFactor>::kSlab;
      constexpr double kDepthForStartAndEnd = 64;
      const std::uint32_t blocks = batch * ceil_div(a.rows, kTile) * ceil_div(a.columns, kTile);
      return per_depth * ceil_div(blocks, units_) *
             (ceil_div(a.depth, kSlab) * kSlab + kDepthForStartAndEnd);
    };
    const std::array times = {
        time_of(Product<16, kFactor>(), 1), time_of(Product<32, kFactor>(), 2.3),
        time_of(Product<64, kFactor>(), 7), time_of(Product<128, kFactor>(), 24)};
    const std::array choices = {&Encoder::in_tiles<16, kFactor>, &Encoder::in_tiles<32, kFactor>,
                                &Encoder::in_tiles<64, kFactor>, &Encoder::in_tiles<128, kFactor>};
    return std::invoke(choices.at(std::ranges::min_element(times) - times.begin()), this, a, batch);
  }

  template <unsigned kTile, Factor kFactor>
  [[nodiscard]] CompiledKernel in_tiles(ProductArguments a, std::uint32_t batch) const {
    using Kernel = Product<kTile, kFactor>;
    a.row_tiles = divisor(ceil_div(a.rows, kTile));
    a.column_tiles = divisor(ceil_div(a.columns, kTile));
    return result<Kernel>(batch * a.row_tiles.value() * a.column_tiles.value(), a, 2.0 * a.depth,
                          ceil_div(a.depth, Kernel::kSlab));
  }

  const Operation& operation_;
  const std::function<float*(TensorId)>& address_of_;
  unsigned units_;
  bool vectorized_;
  std::uint32_t count_;
  float* to_;
  double bytes_;
};

}  // namespace

gpu::Launch plain_launch(const Call& call) {
  return std::visit(
      []<class K>(const CallOf<K>& own) { return gpu::launch_of<K>(own.blocks, own.arguments); },
      call.typed);
}

CompiledKernel encode(const Program& program, const Operation& operation,
                      const std::function<float*(TensorId)>& address_of,
                      const gpu::Properties& device) {
  return std::visit(Encoder(program, operation, address_of, device), operation.work);
}

}  // namespace hetbench::inference

#pragma once

#include <cstdint>
#include <filesystem>
#include <map>
#include <memory>
#include <optional>
#include <span>
#include <string>
#include <variant>
#include <vector>

#include <hetbench/clock.hpp>
#include <hetbench/gpu.hpp>

/// A neural network in ONNX's terms, and the ways to get one. Link `hetbench::engine`. The types
/// are plain values, and any thread may call the functions.
namespace hetbench::dnn {

/// The size of each axis of a tensor, outermost first.
using Shape = std::vector<std::int64_t>;

/// The type of a tensor's elements. Integers of all widths are one type.
enum class Type { kFloat, kInteger, kBool };

/// A dense tensor in host memory, in row-major order. Its functions check nothing.
struct Tensor {
  /// Makes a tensor of floats.
  static Tensor of_floats(Shape shape, std::vector<float> values);
  /// Makes a tensor of integers.
  static Tensor of_integers(Shape shape, std::vector<std::int64_t> values);

  /// Returns the number of elements that it holds.
  [[nodiscard]] std::size_t size() const {
    return type == Type::kFloat ? floats.size() : integers.size();
  }
  /// Returns one element, whatever the type.
  [[nodiscard]] double at(std::size_t index) const {
    return type == Type::kFloat ? floats[index] : static_cast<double>(integers[index]);
  }

  Type type = Type::kFloat;            ///< The type decides which of the two vectors is used.
  Shape shape;                         ///< A scalar has an empty shape.
  std::vector<float> floats;           ///< These are the elements of a tensor of floats.
  std::vector<std::int64_t> integers;  ///< These are the elements if they are integers or booleans.
};

/// A tensor that several graphs or nodes may hold without copying it.
using SharedTensor = std::shared_ptr<const Tensor>;

/// Returns the norm of the difference divided by the norm of `expected`, or by the norm of a tensor
/// of ones if that is 0. The result is infinite if the two differ in shape, or in which of their
/// elements are not finite.
double relative_error(const Tensor& actual, const Tensor& expected);

/// The value of a node's attribute. Kinds that the engine never reads, such as a subgraph, are
/// held as std::monostate.
using Attribute = std::variant<std::monostate, std::int64_t, float, std::string,
                               std::vector<std::int64_t>, std::vector<float>, SharedTensor>;
/// The attributes of a node, by name.
using Attributes = std::map<std::string, Attribute>;

/// One application of an ONNX operator.
struct Node {
  /// Returns words for a message, such as "node 'conv1' (Conv)".
  [[nodiscard]] std::string describe() const;

  std::string op;    ///< The operator's name has its domain in front, unless that is ONNX's own.
  std::string name;  ///< The name is used in messages and for the kernel, and may be empty.
  std::vector<std::string> inputs;   ///< An empty name leaves an optional input out.
  std::vector<std::string> outputs;  ///< These name the values that the node produces.
  Attributes attributes;             ///< The engine refuses an attribute that it does not know.
};

/// The size of an axis, or the name of a symbolic size.
using Dimension = std::variant<std::int64_t, std::string>;

/// A value that each request supplies.
struct Input {
  std::string name;                                  ///< Nodes refer to the input by this name.
  Type type = Type::kFloat;                          ///< This is the type of its elements.
  std::optional<std::vector<Dimension>> dimensions;  ///< A file need not give them.
};

/// A whole network.
struct Graph {
  std::int64_t opset = 17;    ///< This version of ONNX's operators defines the nodes.
  std::vector<Input> inputs;  ///< Inputs that a file gives a value for are among the weights.
  std::map<std::string, SharedTensor> weights;  ///< These are the constants, by name.
  std::vector<Node> nodes;                      ///< The nodes may be in any order.
  std::vector<std::string> outputs;             ///< These name the values that a request returns.
  /// If a file has a tensor of a type that Tensor cannot hold, this describes the first. Such a
  /// graph cannot be compiled.
  std::string unsupported;
};

/// Returns the names of the built-in models.
std::vector<std::string> builtin_models();

/// Returns the built-in model of this name, at batch size 1 and with seeded weights. Any other name
/// is read as an ONNX file. Throws InputError for a missing or bad file, and Unavailable for a file
/// in a build without ONNX's library.
Graph load_model(const std::string& name);

/// Saves a graph as an ONNX file. Throws InputError if it cannot be written, and Unavailable in a
/// build without ONNX's library.
void write_onnx(const Graph& graph, const std::filesystem::path& file);

}  // namespace hetbench::dnn

/// The inference engine, which runs a network as a straight line of fp32 kernels on any
/// gpu::Device. No kernel writes what it reads, so any of them can be stopped and run again. Link
/// `hetbench::engine`. examples/inference.cpp shows its use.
namespace hetbench::inference {

/// Kernels hold integers as floats. This bound on integer inputs leaves room for the sums that
/// text encoders make of them.
inline constexpr std::int64_t kLargestInput = 1 << 20;

/// An input or an output of a compiled model.
struct Port {
  std::string name;                    ///< This is its name in the graph.
  dnn::Type type = dnn::Type::kFloat;  ///< This is the type of its elements.
  dnn::Shape shape;                    ///< Symbolic sizes have been replaced by numbers.
  std::size_t tensor = SIZE_MAX;       ///< The engine knows the port's tensor by this number.
  std::int64_t limit = kLargestInput;  ///< An integer input must lie in [-limit, limit).
  /// If the input indexes a table, such as a vocabulary, this is the size of that table.
  std::optional<std::int64_t> table_size;
  /// If shapes depend on the input, this is the one value that the model was compiled for.
  dnn::SharedTensor fixed;
};

/// What makes the shapes of a graph static.
struct Sizes {
  /// These are the sizes of symbolic dimensions, by name. One that is missing is taken from the
  /// examples, and a batch size is otherwise 1.
  std::map<std::string, std::int64_t> dimensions;
  /// These are values of inputs, by name. If a shape depends on one, the model is fixed to it.
  std::map<std::string, dnn::SharedTensor> examples;
};

/// The choices that compile() offers.
struct CompileOptions {
  Sizes sizes;  ///< A graph without symbolic dimensions needs none.
  /// A stopped request may restart this many kernels before the last one that had begun. A larger
  /// distance takes more memory, since buffers are reused later.
  std::size_t restart_distance = 0;
  bool fuse = true;  ///< Fusion joins operations into fewer kernels.
};

struct Plan;
/// A network's operations with a place in memory for each tensor. It suits any device.
using CompiledModel = std::shared_ptr<const Plan>;

/// Lowers and fuses a graph, plans its buffers, and proves that its kernels are idempotent. Throws
/// InputError, naming all that the engine does not support. Any thread may call it.
CompiledModel compile(dnn::Graph graph, const CompileOptions& options = {});

/// A compiled model with its weights on a device, which must outlive it. Any number of instances on
/// any threads can share it.
class Model {
 public:
  /// Uploads the weights. Throws Unavailable if the device has too little memory, and Timeout.
  Model(gpu::Device& device, CompiledModel compiled, Deadline deadline);

  /// Returns the device that holds the weights.
  [[nodiscard]] gpu::Device& device() const { return device_; }
  /// Returns the inputs, in the graph's order.
  [[nodiscard]] const std::vector<Port>& inputs() const;
  /// Returns the outputs, in the graph's order.
  [[nodiscard]] const std::vector<Port>& outputs() const;
  /// Returns the device memory that the weights take.
  [[nodiscard]] std::size_t weight_bytes() const;
  /// Returns the device memory that each Instance takes.
  [[nodiscard]] std::size_t arena_bytes() const;

 private:
  friend class Staging;
  friend class Instance;

  gpu::Device& device_;
  std::shared_ptr<Plan> plan_;  ///< Its constants are dropped as they are uploaded.
  gpu::Buffer weights_;
  /// Outputs are staged one after the other. The last entry is where they all end.
  std::vector<std::size_t> output_starts_ = {0};
};

/// Returns seeded values that suit an input: floats in [-1, 1), indices within their table, and
/// otherwise ones, as in a mask. Any thread may call it.
dnn::Tensor sample_input(const Port& input, std::uint64_t seed);

/// The inputs and outputs of a request, in pinned host memory. Copies of it share that memory. One
/// thread at a time may use it. An index beyond the model's ports throws std::out_of_range.
class Staging {
 public:
  /// The model must outlive it. Throws Unavailable if there is too little memory.
  explicit Staging(const Model& model);

  /// Returns the model that it was made for.
  [[nodiscard]] const Model& model() const { return *model_; }

  /// Sets an input for the requests that follow. Throws InputError unless the tensor suits it.
  void set_input(std::size_t index, const dnn::Tensor& tensor);
  /// Returns an output of the last request, which the next overwrites. Integers are held as floats.
  [[nodiscard]] std::span<const float> output_data(std::size_t index) const;
  /// Returns a copy of an output of the last request, with its own type and shape.
  [[nodiscard]] dnn::Tensor output(std::size_t index) const;
  /// Returns the bytes of all outputs, one after the other.
  [[nodiscard]] std::span<std::byte> output_bytes() const {
    return {outputs_.host(), outputs_.size()};
  }

 private:
  friend class Instance;

  const Model* model_;
  gpu::Buffer inputs_;
  gpu::Buffer outputs_;
};

/// The least work that a kernel has to do.
struct Cost {
  double flops = 0;            ///< A multiply-add counts as two operations.
  double bytes = 0;            ///< Each element that is read or written counts once.
  double dependent_loads = 0;  ///< One block waits for this many loads, one after the other.
};

struct Call;

/// One kernel of a model, bound to the buffers of an Instance.
struct CompiledKernel {
  std::string name;                  ///< It is named after the first node that went into it.
  std::shared_ptr<const Call> call;  ///< Only the engine reads this.
  Cost cost;                         ///< The cost is computed from the shapes.
};

/// The device buffers and kernels for one request at a time. Serving a request allocates nothing.
/// One thread at a time may use it. Its functions throw Error if the device fails.
class Instance : public Staging {
 public:
  /// The model must outlive it. Throws Unavailable if the device has too little memory.
  explicit Instance(const Model& model);

  /// Returns the kernels of a request, in order.
  [[nodiscard]] const std::vector<CompiledKernel>& kernels() const { return kernels_; }
  /// Returns a launch for each of those kernels.
  [[nodiscard]] std::span<const gpu::Launch> launches() const { return launches_; }

  /// Copies its own inputs in, runs the kernels, copies the outputs out, and waits. Throws Timeout.
  void infer(gpu::Stream& stream, Deadline deadline);
  /// Queues the copy of a request's inputs to the device.
  void queue_inputs(gpu::Stream& stream, const Staging& request);
  /// Queues all kernels, as one graph.
  void queue_kernels(gpu::Stream& stream);
  /// Queues the copies of the outputs into a request.
  void queue_outputs(gpu::Stream& stream, const Staging& request);
  /// Clears all that the kernels write, so that no earlier request's work can pass for theirs.
  void queue_scrub(gpu::Stream& stream);

 private:
  [[nodiscard]] float* address_of(std::size_t tensor) const;

  gpu::Buffer arena_;
  std::vector<CompiledKernel> kernels_;
  std::vector<gpu::Launch> launches_;
  std::unique_ptr<gpu::Graph> graph_;
};

/// How long one kernel takes on an otherwise idle device.
struct KernelProfile {
  double seconds = 0;        ///< All its blocks take this long, in its place in the model.
  gpu::Occupancy occupancy;  ///< This says how many of its blocks fit one compute unit.
  /// Entry i is the seconds of one round with i + 1 blocks on every compute unit. The list ends
  /// where no more blocks fit, or the kernel has no more.
  std::vector<double> rounds;
};

/// Times each kernel of an instance whose inputs are set, by the median of three runs. Nothing else
/// may use the device meanwhile. Throws Timeout.
std::vector<KernelProfile> profile(Instance& instance, Deadline deadline);

}  // namespace hetbench::inference

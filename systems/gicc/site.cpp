#include "systems/gicc/site.hpp"

#include <unistd.h>

#include <algorithm>
#include <bit>
#include <cstdlib>

#include <hetbench/units.hpp>

#include "hardware/fabric/shm/sharing.hpp"
#include "hardware/gpu/foreign.hpp"

namespace hetbench::gicc {
namespace {

/// mlx5's indices have 16 bits, and half of their range tells ahead from behind.
constexpr std::uint32_t kDeepestQueue = 32768;
constexpr std::uint32_t kWidestWindow = 32;

Options validated(Options options) {
  if (options.queue_depth < 8 || options.queue_depth > kDeepestQueue ||
      !std::has_single_bit(options.queue_depth)) {
    throw InputError("the queue depth must be a power of two from 8 to {}", kDeepestQueue);
  }
  if (options.budget.window < 1 || options.budget.window > kWidestWindow) {
    throw InputError("the window must be 1 to {} epochs", kWidestWindow);
  }
  return options;
}

}  // namespace

Site::Site(Group& ranks, gpu::Device& own_device, const Plan& plan, Options wishes)
    : group(ranks),
      device(own_device),
      options(validated(std::move(wishes))),
      agreed(group, plan),
      finished_offset(round_up(agreed.plan.bytes(), 128)),
      window(device,
             finished_offset +
                 (agreed.plan.batches().size() + 1) * options.budget.window * sizeof(std::uint64_t),
             Segment::Place::kDevice),
      mapped(group.size()),
      stream(device.create_stream()) {
  survey_ranks();
  start_signals();
  const std::uint64_t origin = options.origin;
  std::vector<Transfer> transfers;
  for (const std::vector<Transfer>& batch : agreed.plan.batches()) {
    batches.push_back({origin, origin, static_cast<std::uint32_t>(transfers.size()),
                       static_cast<std::uint32_t>(batch.size()), 0});
    transfers.insert(transfers.end(), batch.begin(), batch.end());
  }
  std::vector<Channel> channels = agreed.channels;
  for (Channel& channel : channels) channel.received = origin;
  const gpu::Buffer box = allocate_mapped(sizeof(Mailbox));
  const gpu::Buffer commands = allocate_mapped(options.queue_depth * sizeof(Command));
  mailbox = box.host<Mailbox>();
  mailbox->completed = origin;
  ring = commands.host<Command>();
  for (Command& command : std::span(ring, options.queue_depth)) command.sequence = origin;

  context = {.rank = static_cast<std::uint32_t>(group.rank()),
             .ranks = static_cast<std::uint32_t>(group.size()),
             .posting = Posting::kRing,
             .resident = is_resident(options.mode),
             .unplanned = plan.unplanned,
             .origin = origin,
             .window = window.data(),
             .window_bytes = agreed.user_bytes,
             .host_signals =
                 host_signals ? reinterpret_cast<std::uint64_t*>(host_signals->data()) : nullptr,
             .state = upload(std::vector{State{.commands = origin, .known_completed = origin}}),
             .mailbox = box.data<Mailbox>(),
             .transfers = upload(transfers),
             .batch_count = static_cast<std::uint32_t>(batches.size()),
             .first_round = agreed.first_round,
             .rounds = agreed.rounds,
             .channels = upload(channels),
             .message_slots = plan.message_slots,
             .message_bytes = plan.message_bytes,
             .ring = commands.data<Command>(),
             .ring_depth = options.queue_depth};
}

void Site::survey_ranks() {
  const gpu::Properties& own = device.properties();
  const std::array<std::string, 3> fields = {
      std::to_string(fabric::shm::process_namespace()), std::to_string(getpid()),
      own.is_gpu() ? own.bus_address
                   : fmt::format("{} {}", getpid(), reinterpret_cast<std::uintptr_t>(&device))};
  bool shares_with_process = false;
  for (const std::vector<std::string>& theirs : group.all_gather_lists(fields)) {
    is_neighbour.push_back(theirs[0] == fields[0]);
    if (!is_neighbour.back()) continue;
    ++neighbours;
    if (theirs[2] != fields[2]) continue;
    ++device_sharers;
    shares_with_process |= theirs[1] != fields[1];
  }
  if (shares_with_process && is_resident(options.mode) && own.backend == "cuda" &&
      std::getenv("CUDA_MPS_PIPE_DIRECTORY") == nullptr) {
    throw Unavailable(
        "several ranks share GPU {}, which runs one process at a time, so their kernels cannot "
        "wait for each other; give each a GPU, or set one_process=true",
        own.index);
  }
}

void Site::start_signals() {
  const std::vector<Signal>& all = agreed.plan.signals();
  if (!is_resident(options.mode)) {
    host_signals.emplace(device, (all.size() + 1) * kSignalWords * sizeof(std::uint64_t),
                         Segment::Place::kHost);
  }
  if (options.origin == 0) return;
  for (const Signal& signal : all) {
    stream->copy(signals().data() + offset_of(signal), &options.origin, sizeof options.origin);
  }
  stream->upload<std::uint64_t>(
      reinterpret_cast<std::uint64_t*>(window.data() + finished_offset),
      std::vector(agreed.plan.batches().size() * options.budget.window, options.origin),
      set_up_deadline());
}

gpu::Buffer Site::allocate_mapped(std::size_t bytes) {
  gpu::Buffer& buffer = buffers_.emplace_back(device.allocate(bytes, gpu::Memory::kMapped));
  std::ranges::fill(std::span(buffer.host(), bytes), std::byte{});
  return buffer;
}

gpu::Buffer Site::reach(std::span<std::byte> bytes, bool is_register) const {
  if (!device.properties().is_gpu()) return {nullptr, bytes.data(), bytes.data(), bytes.size()};
  try {
    return gpu::map_foreign(device, bytes,
                            is_register ? gpu::Mapping::kRegisters : gpu::Mapping::kMemory);
  } catch (const Error& error) {
    throw Unavailable("the GPU cannot map the adapter's {}: {}",
                      is_register ? "doorbell" : "queues", error.what());
  }
}

void Site::map_neighbours() {
  std::vector<bool> wanted = agreed.talks_to;
  for (std::size_t rank = 0; rank < wanted.size(); ++rank) {
    wanted[rank] = wanted[rank] && is_neighbour[rank];
  }
  mapped = window.map_peers(group, wanted);
  if (is_one_host() || std::ranges::count(wanted, true) > 0) routing.routes.emplace_back("mapped");
}

std::string Site::describe_signal(std::uint64_t index) const {
  const auto writer = agreed.writer_of(index);
  return writer ? fmt::format("signal {}, which rank {} raises,", index, *writer)
                : fmt::format("signal {}", index);
}

fabric::Options Site::fabric_options() const {
  fabric::Options wishes = options.fabric;
  wishes.across_hosts = !is_one_host();
  if (const gpu::Properties& own = device.properties(); own.is_gpu()) {
    wishes.gpu = {own.index, own.backend == "hip"};
  }
  return wishes;
}

std::unique_ptr<fabric::Fabric> Site::open_fabric() const {
  auto opened = options.open_fabric ? options.open_fabric() : fabric::open(fabric_options());
  if (window.is_on_gpu() && !opened->capabilities().device_memory) {
    throw Unavailable(
        "GPU memory cannot be registered with this {} fabric; name an adapter that has GPUDirect, "
        "or use device=host",
        opened->identity().backend);
  }
  require_ordered_writes();
  return opened;
}

void Site::require_ordered_writes() const {
  if (window.is_on_gpu() && context.resident && !gpu::sees_adapter_writes_in_order(device)) {
    throw Unavailable(
        "a kernel on {} could see an adapter's signal before its payload; use mode host or mpi",
        device.properties().name);
  }
}

/// Ranks on one GPU would otherwise look just like GPUs with NVLink between them.
void Site::name_shared_device() {
  if (device_sharers < 2) return;
  for (std::string& route : routing.routes) {
    if (route == "mapped") route = "same_gpu";
    if (route == "copy_engine") route = "same_gpu_copy";
  }
  routing.fidelity = std::max(routing.fidelity, Fidelity::kSoftware);
  if (!routing.note.empty()) routing.note += ' ';
  routing.note += "Several ranks share one device: these are not the figures of separate GPUs.";
}

void Site::publish() {
  name_shared_device();
  for (std::size_t batch = 0; batch < batches.size(); ++batch) {
    for (const Transfer& transfer : agreed.plan.batches()[batch]) {
      if (mapped[transfer.peer] != nullptr) batches[batch].mapped_bytes += transfer.bytes;
    }
  }
  context.mapped = upload(mapped);
  context.batches = upload(batches);
}

}  // namespace hetbench::gicc

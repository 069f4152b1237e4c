#include <dlfcn.h>
#include <mpi.h>

#include <cstdlib>

#include "systems/gicc/routes/driver.hpp"

namespace hetbench::gicc::routes {
namespace {

/// Returns true if MPI is GPU-aware. Open MPI and MPICH can be asked, and Cray MPICH has a
/// variable.
bool mpi_reaches_gpus(const gpu::Properties& device) {
  const auto says_so = [](const char* name) {
    auto* const query = reinterpret_cast<int (*)()>(dlsym(RTLD_DEFAULT, name));
    return query != nullptr && query() != 0;
  };
  const char* const cray = std::getenv("MPICH_GPU_SUPPORT_ENABLED");
  if (cray != nullptr && std::string_view(cray) == "1") return true;
  if (device.backend == "cuda") return says_so("MPIX_Query_cuda_support");
  return device.is_gpu() &&
         (says_so("MPIX_Query_rocm_support") || says_so("MPIX_Query_hip_support"));
}

// NOLINTBEGIN(clang-analyzer-optin.mpi.MPI-Checker): it cannot follow requests between calls.

/// Mode mpi. A planned put with a signal becomes a message, whose receive is always posted in
/// advance. Everything else uses MPI's one-sided calls. MPI ends the job on any error, so no result
/// is checked.
class MpiDriver final : public Driver {
 public:
  explicit MpiDriver(RankState& state)
      : Driver(state),
        stages_(state.needs_device_copies() && !mpi_reaches_gpus(state.device.properties())),
        sent_(state.group.size()),
        copies_(state.device.create_stream(gpu::Priority::kHigh)) {
    if (stages_ && state.global.any_one_sided) {
      throw Unavailable("transfers without a planned signal need an MPI that reaches GPU memory");
    }
    state.routing.routes.emplace_back(stages_ ? "mpi_staged" : "mpi");
    if (stages_) state.routing.note = "This MPI cannot reach GPU memory, so the host copies it.";
    MPI_Comm_dup(MPI_COMM_WORLD, &world_);
    if (state.global.any_one_sided) {
      data_ = open_window(state.window);
      signals_ = open_window(state.signals());
    }
    for (const Transfer& transfer : state.global.incoming) add_flow(transfer);
    receives_ = flows_.size();
    for (const auto& batch : state.global.plan.batches()) {
      for (const Transfer& transfer : batch) add_flow(transfer);
    }
    requests_.assign(flows_.size(), MPI_REQUEST_NULL);
    for (std::size_t i = receives_; i < flows_.size(); ++i) {
      sends_[{flows_[i].transfer.peer, flows_[i].transfer.signal.index}] = i;
    }
    for (std::size_t i = 0; i < receives_; ++i) post_receive(i);
  }

  ~MpiDriver() override {
    // Freeing is collective, and after a failure the others may never come.
    if (!settled_) return;
    for (MPI_Request& request : std::span(requests_).first(receives_)) {
      MPI_Cancel(&request);
      MPI_Wait(&request, MPI_STATUS_IGNORE);
    }
    for (MPI_Win* window : {&data_, &signals_}) {
      if (*window == MPI_WIN_NULL) continue;
      MPI_Win_unlock_all(*window);
      MPI_Win_free(window);
    }
    MPI_Comm_free(&world_);
  }

  void perform(const Operation& operation) override {
    settled_ = false;
    if (operation.verb == Verb::kWait) return await_signal(operation);
    if (operation.verb == Verb::kQuiet) return quiet();
    if (operation.verb == Verb::kBarrier) return barrier();
    const auto planned = sends_.find({operation.peer, operation.signal.index});
    return planned != sends_.end() ? send(planned->second, operation) : access(operation);
  }

  void end_step() override { replace_receive(); }

  void progress() override {
    replace_receive();
    int index = MPI_UNDEFINED;
    int any = 0;
    MPI_Testany(static_cast<int>(requests_.size()), requests_.data(), &index, &any,
                MPI_STATUS_IGNORE);
    if (index != MPI_UNDEFINED && static_cast<std::size_t>(index) < receives_) deliver(index);
    if (signals_ == MPI_WIN_NULL) return;
    MPI_Iprobe(MPI_ANY_SOURCE, MPI_ANY_TAG, world_, &any, MPI_STATUS_IGNORE);
    MPI_Win_sync(signals_);
  }

  void settle() override {
    quiet();
    std::uint64_t due = 0;
    MPI_Request request = MPI_REQUEST_NULL;
    MPI_Ireduce_scatter_block(sent_.data(), &due, 1, MPI_UINT64_T, MPI_SUM, world_, &request);
    await_collective(request);
    progress_until([&] { return delivered_ == due; }, [] { return "the last messages"; });
    replace_receive();
    // Without this barrier, a quick rank's next messages would spoil a slow rank's count.
    MPI_Barrier(world_);
    settled_ = true;
  }

 private:
  struct Flow {
    Transfer transfer;
    std::uint64_t epoch;  ///< The receive that is posted is for this epoch.
    gpu::Buffer staged;
  };

  MPI_Win open_window(const WindowMemory& segment) const {
    MPI_Win window = MPI_WIN_NULL;
    MPI_Win_create(segment.bytes().data(), static_cast<MPI_Aint>(segment.bytes().size()), 1,
                   MPI_INFO_NULL, world_, &window);
    MPI_Win_lock_all(MPI_MODE_NOCHECK, window);
    return window;
  }

  void add_flow(const Transfer& transfer) {
    if (!transfer.signal.exists() || state_.global.belongs_to_barrier(transfer.signal)) return;
    flows_.push_back({transfer, state_.hooks.origin,
                      state_.device.allocate(stages_ ? transfer.bytes : 0, gpu::Memory::kPinned)});
  }

  [[nodiscard]] std::byte* at(Offset offset) const { return state_.window.data() + offset; }

  void copy(void* to, const void* from, std::size_t bytes) const {
    if (bytes == 0) return;
    copies_->copy(to, from, bytes);
    copies_->wait(Deadline::after(patience));
  }

  void post_receive(std::size_t index) {
    Flow& flow = flows_[index];
    const Operation operation = flow.transfer.in_epoch(++flow.epoch);
    MPI_Irecv(stages_ ? flow.staged.host() : at(operation.remote),
              static_cast<int>(operation.bytes), MPI_BYTE, static_cast<int>(operation.peer),
              static_cast<int>(operation.signal.index), world_, &requests_[index]);
  }

  void deliver(std::size_t index) {
    const Flow& flow = flows_[index];
    const Operation operation = flow.transfer.in_epoch(flow.epoch);
    if (stages_) copy(at(operation.remote), flow.staged.host(), operation.bytes);
    state_.host_word(operation.signal).store(flow.epoch, std::memory_order_release);
    ++delivered_;
    used_ = index;
  }

  /// Reposts the receive that was last used. deliver() does not, since that would delay a reply.
  void replace_receive() {
    if (used_) post_receive(*std::exchange(used_, std::nullopt));
  }

  void await_send(std::size_t index) {
    progress_until([&] { return requests_[index] == MPI_REQUEST_NULL; },
                   [&] { return fmt::format("a send to rank {}", flows_[index].transfer.peer); });
  }

  void send(std::size_t index, const Operation& operation) {
    await_send(index);
    std::byte* const source = stages_ ? flows_[index].staged.host() : at(operation.local);
    if (stages_) copy(source, at(operation.local), operation.bytes);
    MPI_Isend(source, static_cast<int>(operation.bytes), MPI_BYTE, static_cast<int>(operation.peer),
              static_cast<int>(operation.signal.index), world_, &requests_[index]);
    ++sent_[operation.peer];
    replace_receive();
  }

  void access(const Operation& operation) const {
    const auto peer = static_cast<int>(operation.peer);
    const auto bytes = static_cast<int>(operation.bytes);
    const auto remote = static_cast<MPI_Aint>(operation.remote);
    if (operation.verb == Verb::kGet) {
      MPI_Get(at(operation.local), bytes, MPI_BYTE, peer, remote, bytes, MPI_BYTE, data_);
    } else {
      MPI_Put(at(operation.local), bytes, MPI_BYTE, peer, remote, bytes, MPI_BYTE, data_);
    }
    if (!operation.signal.exists()) return;
    MPI_Win_flush(peer, data_);
    MPI_Accumulate(&operation.value, 1, MPI_UINT64_T, peer,
                   static_cast<MPI_Aint>(state_.offset_of(operation.signal)), 1, MPI_UINT64_T,
                   MPI_REPLACE, signals_);
    MPI_Win_flush(peer, signals_);
  }

  void quiet() {
    replace_receive();
    for (std::size_t index = receives_; index < flows_.size(); ++index) await_send(index);
    if (data_ != MPI_WIN_NULL) MPI_Win_flush_all(data_);
  }

  void barrier() {
    // The blocking call is the quicker, but would leave used receives unreplaced.
    if (!state_.global.any_signalled) {
      MPI_Barrier(world_);
      return;
    }
    MPI_Request request = MPI_REQUEST_NULL;
    MPI_Ibarrier(world_, &request);
    await_collective(request);
  }

  void await_collective(MPI_Request& request) {
    const auto is_done = [&] {
      int done = 0;
      MPI_Test(&request, &done, MPI_STATUS_IGNORE);
      return done != 0;
    };
    progress_until(is_done, [] { return "the other ranks at a barrier"; });
  }

  bool stages_;
  MPI_Comm world_ = MPI_COMM_NULL;
  MPI_Win data_ = MPI_WIN_NULL;
  MPI_Win signals_ = MPI_WIN_NULL;
  std::vector<Flow> flows_;  ///< The receives come first, and then the sends.
  std::size_t receives_ = 0;
  std::vector<MPI_Request> requests_;
  /// This finds a send's flow by its peer and its signal.
  std::map<std::pair<std::uint32_t, std::uint32_t>, std::size_t> sends_;
  std::vector<std::uint64_t> sent_;
  std::uint64_t delivered_ = 0;
  std::optional<std::size_t> used_;
  bool settled_ = true;
  std::unique_ptr<gpu::Stream> copies_;
};

// NOLINTEND(clang-analyzer-optin.mpi.MPI-Checker)

}  // namespace

std::unique_ptr<Driver> drive_by_mpi(RankState& state) {
  int started = 0;
  int rank = -1;
  int ranks = 0;
  MPI_Initialized(&started);
  if (started != 0) {
    MPI_Comm_rank(MPI_COMM_WORLD, &rank);
    MPI_Comm_size(MPI_COMM_WORLD, &ranks);
  }
  if (std::cmp_not_equal(rank, state.group.rank()) ||
      std::cmp_not_equal(ranks, state.group.size())) {
    throw Unavailable("mode mpi needs the ranks to be those of MPI's world");
  }
  return std::make_unique<MpiDriver>(state);
}

}  // namespace hetbench::gicc::routes

#include "hardware/fabric/verbs/verbs_endpoint.hpp"

#include <arpa/inet.h>

#include <algorithm>
#include <array>
#include <cerrno>
#include <utility>

#include "hardware/fabric/preferred_node.hpp"
#include "hardware/fabric/verbs/connection.hpp"

namespace hetbench::fabric::verbs {
namespace {

/// A batch as the adapter's library takes it. Only its last request changes from post to post.
struct VerbsBatch final : PreparedBatch {
  explicit VerbsBatch(std::size_t length) : chain(length) {}

  WorkChain<ibv_send_wr> chain;
  /// This is null if the batch must be translated at each post after all.
  ibv_send_wr* last = nullptr;
  std::array<unsigned, 2> last_flags{};  ///< There is one for each kind of Signalling.
};

bool lacks_chain(const PreparedBatch* batch) {
  return static_cast<const VerbsBatch*>(batch)->last == nullptr;
}

}  // namespace

VerbsEndpoint::VerbsEndpoint(const VerbsFabric& fabric, const EndpointOptions& options)
    : VerbsEndpoint(fabric, options,
                    std::make_shared<Queues>(fabric, GroupOptions{.each = options}), 0) {}

VerbsEndpoint::VerbsEndpoint(const VerbsFabric& fabric, const EndpointOptions& options,
                             std::shared_ptr<Queues> queues, std::uint32_t index)
    : Endpoint(options, fabric.capabilities().max_message),
      fabric_(fabric),
      wanted_(options),
      queues_(std::move(queues)),
      index_(index),
      fences_here_(fabric.adapter().port.software) {
  create_queue_pair();
}

void VerbsEndpoint::create_queue_pair() {
  // The inline limit cannot be queried. If the requested one is refused, these are tried, which
  // real adapters have.
  constexpr std::array<std::uint32_t, 7> kInlineLimits = {UINT32_MAX, 220, 128, 96, 64, 32, 0};
  for (const std::uint32_t limit : kInlineLimits) {
    ibv_qp_cap capacity{
        .max_send_wr = static_cast<std::uint32_t>(wanted_.send_depth),
        .max_recv_wr = static_cast<std::uint32_t>(wanted_.receive_depth),
        .max_inline_data = std::min(limit, static_cast<std::uint32_t>(inline_limit()))};
    queue_pair_.reset(queues_->create_queue_pair(*this, capacity));
    if (!queue_pair_) continue;
    limit_inline(capacity.max_inline_data);
    wanted_.inline_limit = inline_limit();
    break;
  }
  if (!queue_pair_ && errno == EINVAL && wanted_.send_depth > 1) {
    // mlx5 states its limit in WQE basic blocks, and one work request may take several.
    throw Unavailable("{} refuses a send queue of {}; lower the depth", fabric_.identity().adapter,
                      wanted_.send_depth);
  }
  if (!queue_pair_) {
    const std::string cause = explain_allocation_failure();
    throw Error("cannot create a queue pair on {}: {}", fabric_.identity().adapter, cause);
  }
  first_packet_ = draw_first_packet();
  modify({.qp_state = IBV_QPS_INIT,
          .qkey = first_packet_,
          .qp_access_flags = fabric_.remote_flags({}),
          .pkey_index = fabric_.options().pkey_index,
          .port_num = static_cast<std::uint8_t>(fabric_.adapter().port.number)},
         IBV_QP_STATE | IBV_QP_PKEY_INDEX | IBV_QP_PORT |
             (wanted_.transport == Transport::kUd ? IBV_QP_QKEY : IBV_QP_ACCESS_FLAGS),
         "initialize a queue pair");
}

void VerbsEndpoint::renew() {
  queue_pair_.reset();
  route_.reset();
  unreported_.reset();
  fetching_ = 0;
  const PreferredNode preferred(fabric_.identity());
  // The queues are made anew, so that no completion of the old connection can surface in the next.
  queues_ = std::make_shared<Queues>(fabric_, GroupOptions{.each = wanted_});
  create_queue_pair();
}

void VerbsEndpoint::modify(ibv_qp_attr attributes, int mask, std::string_view step) {
  errno = ibv_modify_qp(queue_pair(), &attributes, mask);
  if (errno != 0) fail_to(step);
}

void VerbsEndpoint::fail_to(std::string_view step) const {
  const bool no_route = errno == ETIMEDOUT || errno == ENETUNREACH || errno == EHOSTUNREACH;
  const std::string cause = last_error();
  throw Error(
      "cannot {} on {}: {}{}", step, fabric_.identity().adapter, cause,
      no_route ? "; name adapters that are on one network, with adapter=NAME:PORT:GID" : "");
}

Address VerbsEndpoint::address() const {
  return address_of(fabric_, wanted_, queue_pair_->qp_num, first_packet_);
}

void VerbsEndpoint::establish(const Address& address) {
  Connection plan = plan_connection(fabric_, wanted_, first_packet_, address, peer());
  const std::string finding = fmt::format("find a path to {} at {}", peer(), plan.far_gid);
  int receiving = IBV_QP_STATE;
  int sending = IBV_QP_STATE | IBV_QP_SQ_PSN;
  if (wanted_.transport == Transport::kUd) {
    route_.reset(ibv_create_ah(fabric_.protection_domain(), &plan.ready_to_receive.ah_attr));
    if (!route_) fail_to(finding);
    far_queue_pair_ = plan.ready_to_receive.dest_qp_num;
    far_qkey_ = plan.ready_to_receive.rq_psn;
  } else {
    receiving |= IBV_QP_AV | IBV_QP_PATH_MTU | IBV_QP_DEST_QPN | IBV_QP_RQ_PSN |
                 IBV_QP_MAX_DEST_RD_ATOMIC | IBV_QP_MIN_RNR_TIMER;
    sending |= IBV_QP_TIMEOUT | IBV_QP_RETRY_CNT | IBV_QP_RNR_RETRY | IBV_QP_MAX_QP_RD_ATOMIC;
  }
  modify(plan.ready_to_receive, receiving, finding);
  modify(plan.ready_to_send, sending, fmt::format("start sending to {}", peer()));
  if (wanted_.outstanding_reads) {
    // Drivers round it to a power of two.
    ibv_qp_attr granted{};
    ibv_qp_init_attr unused{};
    errno = ibv_query_qp(queue_pair(), &granted, IBV_QP_MAX_QP_RD_ATOMIC, &unused);
    if (errno != 0) fail_to("read a queue pair's settings");
    plan.in_force.outstanding_reads = granted.max_rd_atomic;
  }
  settle(plan.in_force);
}

/// Writes every field that the adapter reads for this request, except its id.
[[gnu::always_inline]] inline void VerbsEndpoint::describe(ibv_send_wr& work,
                                                           const Request& request) const {
  const int pieces = work.num_sge = fill_sge(*work.sg_list, request.local);
  const auto key = static_cast<std::uint32_t>(request.remote.key);
  unsigned flags =
      (request.signalled ? IBV_SEND_SIGNALED : 0) | (request.fence ? IBV_SEND_FENCE : 0);
  // The CPU copies inline data, and cannot reach a GPU's memory.
  if (goes_inline(request) && pieces > 0 && (request.local.key & kOnGpu) == 0) {
    flags |= IBV_SEND_INLINE;
  }
  work.send_flags = flags;
  if (request.opcode <= Opcode::kWriteImmediate) [[likely]] {
    work.wr.rdma.remote_addr = request.remote.address;
    work.wr.rdma.rkey = key;
    // An empty read or write only shows that the peer is there. Soft-RoCE now and then fails an
    // empty read of a live peer, which would drop a quiet client. An empty write is sent instead,
    // and needs no key either.
    if (request.opcode == Opcode::kWrite || (request.opcode == Opcode::kRead && pieces == 0)) {
      work.opcode = IBV_WR_RDMA_WRITE;
    } else {
      work.opcode = request.opcode == Opcode::kRead ? IBV_WR_RDMA_READ : IBV_WR_RDMA_WRITE_WITH_IMM;
      work.imm_data = htonl(request.immediate);
    }
  } else if (request.opcode == Opcode::kSend) {
    work.opcode = IBV_WR_SEND;
    work.wr.ud = {route_.get(), far_queue_pair_, far_qkey_};
  } else if (request.opcode == Opcode::kCompareSwap) {
    work.opcode = IBV_WR_ATOMIC_CMP_AND_SWP;
    work.wr.atomic = {request.remote.address, request.expected, request.operand, key};
  } else {
    work.opcode = IBV_WR_ATOMIC_FETCH_AND_ADD;
    work.wr.atomic = {request.remote.address, request.operand, 0, key};
  }
}

[[gnu::always_inline]] inline void VerbsEndpoint::describe_all(std::span<const Request> batch,
                                                               std::uint64_t first) {
  ibv_send_wr* work = queues_->sends().work().data();
  for (const Request& request : batch) {
    work->wr_id = work_id(first++);
    describe(*work++, request);
  }
}

[[gnu::always_inline]] inline void VerbsEndpoint::post_described(std::size_t count) {
  const int error = queues_->sends().post(ibv_post_send, queue_pair(), count);
  if (error != 0) [[unlikely]] {
    fail_to_post(error);
  }
}

void VerbsEndpoint::fail_to_post(int error) const {
  errno = error;
  throw Error("cannot post a request to {}: {}", peer(), last_error());
}

void VerbsEndpoint::submit(std::span<const Request> batch, std::uint64_t first) {
  if (fences_here_) [[unlikely]] {
    return submit_with_own_fences(batch, first);
  }
  describe_all(batch, first);
  post_described(batch.size());
}

void VerbsEndpoint::submit_one(const Request& request, std::uint64_t number) {
  if (fences_here_) [[unlikely]] {
    return submit_with_own_fences({&request, 1}, number);
  }
  describe_all({&request, 1}, number);
  post_described(1);
}

[[gnu::noinline]] void VerbsEndpoint::submit_with_own_fences(std::span<const Request> batch,
                                                             std::uint64_t first) {
  while (!batch.empty()) {
    if (batch.front().fence) {
      Waiter(Deadline::once_waiting(60), "the reads before a fence to", peer()).until([&] {
        queues_->set_completions_aside();
        return fetching_ == 0;
      });
    }
    const auto next_fence = std::ranges::find_if(batch.subspan(1), &Request::fence);
    const std::span<const Request> part(batch.begin(), next_fence);
    describe_all(part, first);
    for (std::size_t i = 0; i < part.size(); ++i) {
      ibv_send_wr& work = queues_->sends().work()[i];
      work.send_flags &= ~unsigned{IBV_SEND_FENCE};
      if (!fetches(part[i].opcode)) continue;
      work.wr_id |= kAwaited | (part[i].signalled ? 0 : kUnasked);
      work.send_flags |= IBV_SEND_SIGNALED;
      ++fetching_;
      queues_->await_one_more();
    }
    post_described(part.size());
    first += part.size();
    batch = batch.subspan(part.size());
  }
}

std::unique_ptr<PreparedBatch> VerbsEndpoint::translate(std::span<const Request> batch) {
  const auto bears_on_fences = [](const Request& request) {
    return request.fence || fetches(request.opcode);
  };
  if (fences_here_ && std::ranges::any_of(batch, bears_on_fences)) {
    return std::make_unique<VerbsBatch>(0);
  }
  auto prepared = std::make_unique<VerbsBatch>(batch.size());
  const std::span<ibv_send_wr> work = prepared->chain.work();
  for (std::size_t i = 0; i < batch.size(); ++i) {
    work[i].wr_id = index_ | kUnnumbered;
    describe(work[i], batch[i]);
  }
  prepared->last = &work.back();
  prepared->last->next = nullptr;
  prepared->last_flags = {work.back().send_flags, work.back().send_flags | IBV_SEND_SIGNALED};
  return prepared;
}

[[gnu::always_inline]] inline void VerbsEndpoint::post_chain(PreparedBatch& batch,
                                                             std::uint64_t last_id,
                                                             Signalling signalling) {
  auto& own = static_cast<VerbsBatch&>(batch);
  ibv_send_wr& last = *own.last;
  last.wr_id = last_id;
  last.send_flags = own.last_flags[static_cast<std::size_t>(signalling)];
  ibv_send_wr* refused;  // NOLINT(cppcoreguidelines-init-variables): it is only written to
  const int error = ibv_post_send(queue_pair(), own.chain.work().data(), &refused);
  if (error != 0) [[unlikely]] {
    fail_to_post(error);
  }
}

void VerbsEndpoint::submit_prepared(PreparedBatch& batch, std::uint64_t first,
                                    Signalling signalling) {
  if (lacks_chain(&batch)) [[unlikely]] {
    return submit_unpacked(batch, first, signalling);
  }
  post_chain(batch, work_id(first + batch.size() - 1), signalling);
}

void VerbsEndpoint::submit_run(std::span<PreparedBatch* const> run, std::uint64_t first,
                               SignalCadence& cadence) {
  if (fences_here_ && std::ranges::any_of(run, lacks_chain)) [[unlikely]] {
    return Endpoint::submit_run(run, first, cadence);
  }
  // These are kept in locals, since the compiler must assume that a post changes any member.
  SignalCadence own = cadence;
  const std::uint64_t step = std::uint64_t{run.front()->size()} << 32;
  std::uint64_t last_id = work_id(first - 1);
  for (PreparedBatch* batch : run) post_chain(*batch, last_id += step, own.next());
  cadence.countdown = own.countdown;
}

[[gnu::noinline]] void VerbsEndpoint::submit_unpacked(PreparedBatch& batch, std::uint64_t first,
                                                      Signalling signalling) {
  submit(unpack(batch, first, signalling), first);
}

std::optional<Status> VerbsEndpoint::account_for(const ibv_wc& entry, Status status) {
  if ((entry.wr_id & kAwaited) != 0) --fetching_;
  if (status == Status::kOk) {
    return (entry.wr_id & kUnasked) == 0 ? std::optional(status) : std::nullopt;
  }
  explain(entry);
  if (!unreported_) unreported_ = status;
  if ((entry.wr_id & kUnnumbered) != 0) return std::nullopt;
  return std::exchange(unreported_, std::nullopt);
}

void VerbsEndpoint::explain(const ibv_wc& failure) {
  if (failure.status == IBV_WC_WR_FLUSH_ERR) return;
  const bool may_be_congestion = failure.status == IBV_WC_RETRY_EXC_ERR;
  explain_failure(fmt::format(
      "{} reports \"{}\", vendor_err {:#x}{}", fabric_.identity().adapter,
      ibv_wc_status_str(failure.status), failure.vendor_err,
      may_be_congestion ? "; if the peer is alive, raise ack_timeout or lower mtu" : ""));
}

std::size_t VerbsEndpoint::reap(std::span<Completion> out) { return queues_->reap(index_, out); }

void VerbsEndpoint::submit_receives(std::span<const Receive> batch) {
  queues_->post_receives(queue_pair(), batch);
}

std::size_t VerbsEndpoint::reap_receives(std::span<Completion> out) {
  return queues_->reap_receives(index_, out);
}

}  // namespace hetbench::fabric::verbs

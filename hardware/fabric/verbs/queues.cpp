#include "hardware/fabric/verbs/queues.hpp"

#include <arpa/inet.h>
#include <infiniband/mlx5dv.h>

#include <algorithm>
#include <cerrno>
#include <utility>

#include "core/log.hpp"
#include "hardware/fabric/endpoint_group.hpp"
#include "hardware/fabric/verbs/verbs_endpoint.hpp"

namespace hetbench::fabric::verbs {
namespace {

constexpr std::uint32_t kRoutingHeader = sizeof(ibv_grh);

Status status_of(ibv_wc_status status) {
  switch (status) {
    case IBV_WC_SUCCESS:
      return Status::kOk;
    case IBV_WC_REM_ACCESS_ERR:
      return Status::kRemoteAccess;
    case IBV_WC_REM_INV_REQ_ERR:
    case IBV_WC_REM_OP_ERR:
    case IBV_WC_LOC_LEN_ERR:
      return Status::kInvalidRequest;
    case IBV_WC_RETRY_EXC_ERR:
    case IBV_WC_RNR_RETRY_EXC_ERR:
    case IBV_WC_RESP_TIMEOUT_ERR:
      return Status::kUnreachable;
    case IBV_WC_WR_FLUSH_ERR:
      return Status::kFlushed;
    case IBV_WC_LOC_PROT_ERR:
    case IBV_WC_LOC_ACCESS_ERR:
      return Status::kLocalAccess;
    default:
      return Status::kDeviceError;
  }
}

std::uint32_t endpoint_of(const ibv_wc& entry) { return entry.wr_id % kMostSharers; }

std::uint64_t number_of(std::uint64_t work_id) { return work_id >> 32; }

std::uint32_t pieces_of_receive(Transport transport) { return transport == Transport::kUd ? 2 : 1; }

std::size_t receive_depth_of(const GroupOptions& options) {
  return options.shared_receives > 0 ? options.shared_receives : options.each.receive_depth;
}

[[noreturn]] void fail_to_create(std::string_view what, const VerbsFabric& fabric) {
  const std::string cause = explain_allocation_failure();
  throw Error("cannot create {} on {}: {}", what, fabric.identity().adapter, cause);
}

/// A completion queue that overflows fails for good, so it has an entry for every slot of the
/// queues that it serves: after an error, even unsignalled requests complete.
ibv_cq* create_completion_queue(const VerbsFabric& fabric, std::size_t queues, std::size_t depth) {
  const auto most = static_cast<std::size_t>(fabric.device().max_cqe);
  if (queues * depth > most) {
    throw Unavailable(
        "{} queues of depth {} overfill a completion queue, which on {} has at most {} entries; "
        "lower the depth",
        queues, depth, fabric.identity().adapter, most);
  }
  ibv_cq* queue =
      ibv_create_cq(fabric.context(), static_cast<int>(queues * depth), nullptr, nullptr, 0);
  if (queue == nullptr) fail_to_create("a completion queue", fabric);
  return queue;
}

/// Moves the oldest completions of the endpoint, or of any, to `out`.
std::size_t take_from(std::deque<Completion>& backlog, std::optional<std::uint32_t> endpoint,
                      std::span<Completion> out) {
  std::size_t count = 0;
  for (auto next = backlog.begin(); next != backlog.end() && count < out.size();) {
    if (endpoint && next->endpoint != *endpoint) {
      ++next;
    } else {
      out[count++] = *next;
      next = backlog.erase(next);
    }
  }
  return count;
}

}  // namespace

Queues::Queues(const VerbsFabric& fabric, const GroupOptions& options)
    : fabric_(fabric),
      transport_(options.each.transport),
      scatters_to_completions_(fabric.is_mlx5() && !fabric.expects_gpu_memory()),
      sends_(options.each.send_depth),
      receives_(receive_depth_of(options), pieces_of_receive(transport_)) {
  send_completions_.reset(
      create_completion_queue(fabric, options.endpoints, options.each.send_depth));
  receive_completions_.reset(create_completion_queue(
      fabric, options.shared_receives > 0 ? 1 : options.endpoints, receive_depth_of(options)));
  if (options.each.thread_domain) {
    parent_domain_ =
        fabric.thread_domains().parent_of(*options.each.thread_domain, fabric.protection_domain());
  }
  if (options.shared_receives > 0) {
    ibv_srq_init_attr attributes{
        .attr = {.max_wr = static_cast<std::uint32_t>(options.shared_receives),
                 .max_sge = pieces_of_receive(transport_)}};
    shared_receives_.reset(ibv_create_srq(domain(), &attributes));
    if (!shared_receives_) fail_to_create("a shared receive queue", fabric);
  }
  if (transport_ == Transport::kUd) {
    header_sink_ = Pages(kRoutingHeader, {.huge = false});
    header_registration_.reset(ibv_reg_mr(fabric.protection_domain(), header_sink_.data(),
                                          kRoutingHeader, unsigned{IBV_ACCESS_LOCAL_WRITE}));
    if (!header_registration_) fail_to_create("a buffer for datagrams' headers", fabric);
    for (ibv_recv_wr& work : receives_.work()) {
      fill_sge(*work.sg_list, {header_sink_.data(), kRoutingHeader, header_registration_->lkey});
    }
  }
}

ibv_pd* Queues::domain() const {
  return parent_domain_ ? parent_domain_.get() : fabric_.protection_domain();
}

ibv_qp* Queues::create_queue_pair(VerbsEndpoint& endpoint, ibv_qp_cap& capacity) {
  capacity.max_send_sge = 1;
  capacity.max_recv_sge = shared_receives_ ? 0 : pieces_of_receive(transport_);
  const auto create = [&]<class Attributes>(Attributes attributes, const auto& call) {
    attributes.send_cq = send_completions();
    attributes.recv_cq = receive_completions();
    attributes.srq = shared_receives();
    attributes.cap = capacity;
    attributes.qp_type = transport_ == Transport::kUd ? IBV_QPT_UD : IBV_QPT_RC;
    ibv_qp* created = call(&attributes);
    capacity = attributes.cap;
    return created;
  };
  ibv_qp* queue_pair = nullptr;
  if (fabric_.is_mlx5() && !scatters_to_completions_) {
    // mlx5 puts a short message in its completion, and ibv_poll_cq() then copies it to the
    // receive's buffer with the CPU, which cannot reach GPU memory.
    mlx5dv_qp_init_attr direct{.comp_mask = MLX5DV_QP_INIT_ATTR_MASK_QP_CREATE_FLAGS,
                               .create_flags = MLX5DV_QP_CREATE_DISABLE_SCATTER_TO_CQE};
    queue_pair = create(ibv_qp_init_attr_ex{.comp_mask = IBV_QP_INIT_ATTR_PD, .pd = domain()},
                        [&](ibv_qp_init_attr_ex* attributes) {
                          return fabric_.calls().create_mlx5_queue_pair(fabric_.context(),
                                                                        attributes, &direct);
                        });
  } else {
    queue_pair = create(ibv_qp_init_attr{}, [&](ibv_qp_init_attr* attributes) {
      return ibv_create_qp(domain(), attributes);
    });
  }
  if (queue_pair != nullptr) {
    index_of_queue_pair_[queue_pair->qp_num] = static_cast<std::uint32_t>(endpoints_.size());
    endpoints_.push_back(&endpoint);
  }
  return queue_pair;
}

[[gnu::always_inline]] inline std::span<const ibv_wc> Queues::harvest(ibv_cq* queue,
                                                                      Entries& entries,
                                                                      std::size_t most) const {
  const int count =
      ibv_poll_cq(queue, static_cast<int>(std::min(most, entries.size())), entries.data());
  if (count < 0) [[unlikely]] {
    fabric_.fail_to_poll();
  }
  return {entries.data(), static_cast<std::size_t>(count)};
}

/// It stops at a failure, and leaves that and the rest to the next poll.
template <class Finish>
[[gnu::always_inline]] inline std::size_t Queues::harvest_plain(std::span<Completion> out,
                                                                const Finish& finish) {
  Entries entries;
  const std::span<const ibv_wc> found = harvest(send_completions(), entries, out.size());
  Completion* next = out.data();
  for (const ibv_wc& entry : found) {
    if (entry.status != IBV_WC_SUCCESS) [[unlikely]] {
      const auto count = static_cast<std::size_t>(&entry - found.data());
      set_aside(found.subspan(count));
      return count;
    }
    *next++ = finish(entry.wr_id);
  }
  return found.size();
}

std::size_t Queues::poll(std::span<Completion> out) {
  if (!plain_) [[unlikely]] {
    return take_backlog(std::nullopt, out);
  }
  return harvest_plain(out, [endpoints = endpoints_.data()](std::uint64_t id) {
    const auto index = static_cast<std::uint32_t>(id);
    return Completion{.id = endpoints[index]->retire(number_of(id)), .endpoint = index};
  });
}

std::size_t Queues::reap(std::uint32_t endpoint, std::span<Completion> out) {
  if (!plain_ || endpoints_.size() > 1) [[unlikely]] {
    return take_backlog(endpoint, out);
  }
  return harvest_plain(out, [](std::uint64_t id) { return Completion{.id = number_of(id)}; });
}

[[gnu::noinline]] void Queues::set_aside(std::span<const ibv_wc> entries) {
  for (const ibv_wc& entry : entries) {
    if ((entry.wr_id & kAwaited) != 0) --awaited_;
    const std::uint32_t index = endpoint_of(entry);
    if (const auto status = endpoints_[index]->account_for(entry, status_of(entry.status))) {
      backlog_.push_back({.id = number_of(entry.wr_id), .status = *status, .endpoint = index});
    }
  }
  plain_ = backlog_.empty() && awaited_ == 0;
}

void Queues::set_completions_aside() {
  Entries entries;
  set_aside(harvest(send_completions(), entries, entries.size()));
}

[[gnu::noinline]] std::size_t Queues::take_backlog(std::optional<std::uint32_t> endpoint,
                                                   std::span<Completion> out) {
  set_completions_aside();
  const std::size_t count = take_from(backlog_, endpoint, out);
  plain_ = backlog_.empty() && awaited_ == 0;
  // An endpoint that polls by itself retires its own requests.
  for (std::size_t i = 0; i < count && !endpoint; ++i) {
    out[i].id = endpoints_[out[i].endpoint]->retire(out[i].id);
  }
  return count;
}

void Queues::post_receives(ibv_qp* queue_pair, std::span<const Receive> batch) {
  const int headers = transport_ == Transport::kUd ? 1 : 0;
  std::uint64_t keys = 0;
  ibv_recv_wr* work = receives_.work().data();
  for (const Receive& receive : batch) {
    work->wr_id = receive.id;
    work->num_sge = headers + fill_sge(work->sg_list[headers], receive.local);
    keys |= receive.local.key;
    ++work;
  }
  if ((keys & kOnGpu) != 0 && scatters_to_completions_) [[unlikely]] {
    warn_of_scatter_to_gpu();
  }
  const int error = queue_pair != nullptr
                        ? receives_.post(ibv_post_recv, queue_pair, batch.size())
                        : receives_.post(ibv_post_srq_recv, shared_receives(), batch.size());
  if (error != 0) [[unlikely]] {
    errno = error;
    throw Error("cannot post a receive: {}", last_error());
  }
}

/// Longer messages do arrive, so this is no error.
void Queues::warn_of_scatter_to_gpu() {
  if (std::exchange(warned_, true)) return;
  warn(
      "a message of up to 64 bytes into GPU memory will crash this program, since its endpoint on "
      "{} is older than any region on a GPU; set fabric::Options::gpu",
      fabric_.identity().adapter);
}

std::size_t Queues::harvest_receives(std::span<Completion> out) {
  Entries entries;
  const std::span<const ibv_wc> found = harvest(receive_completions(), entries, out.size());
  const std::uint32_t header = transport_ == Transport::kUd ? kRoutingHeader : 0;
  const bool shared = endpoints_.size() > 1;
  for (std::size_t i = 0; i < found.size(); ++i) {
    const ibv_wc& entry = found[i];
    const std::uint32_t index = shared ? index_of_queue_pair_.at(entry.qp_num) : 0;
    if (entry.status != IBV_WC_SUCCESS) [[unlikely]] {
      // After an error, only the id, the queue pair and the two codes are valid.
      out[i] = {.id = entry.wr_id, .status = status_of(entry.status), .endpoint = index};
      endpoints_[index]->explain(entry);
      continue;
    }
    const bool has_immediate = (entry.wc_flags & IBV_WC_WITH_IMM) != 0;
    out[i] = {.id = entry.wr_id,
              .length = entry.byte_len - header,
              .immediate = has_immediate ? ntohl(entry.imm_data) : 0,
              .has_immediate = has_immediate,
              .endpoint = index};
  }
  return found.size();
}

std::size_t Queues::poll_receives(std::span<Completion> out) {
  const std::size_t count = receive_backlog_.empty()
                                ? harvest_receives(out)
                                : take_from(receive_backlog_, std::nullopt, out);
  for (const Completion& done : out.first(count)) endpoints_[done.endpoint]->count_receive(done);
  return count;
}

std::size_t Queues::reap_receives(std::uint32_t endpoint, std::span<Completion> out) {
  if (shared_receives_) [[unlikely]] {
    refuse_own_receives();
  }
  if (endpoints_.size() == 1) return harvest_receives(out);
  for (const Completion& done : out.first(harvest_receives(out))) receive_backlog_.push_back(done);
  return take_from(receive_backlog_, endpoint, out);
}

}  // namespace hetbench::fabric::verbs

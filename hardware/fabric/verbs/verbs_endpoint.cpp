#include "hardware/fabric/verbs/verbs_endpoint.hpp"

#include <arpa/inet.h>

#include <algorithm>
#include <array>
#include <cerrno>

#include "core/pattern.hpp"
#include "hardware/fabric/address.hpp"

namespace hetbench::fabric::verbs {
namespace {

// The timeout is 4.096 us * 2^14, or 67 ms, as in perftest.
constexpr std::uint8_t kAckTimeout = 14;
// This is retry_cnt. It is not 7, which Soft-RoCE takes as no limit.
constexpr std::uint8_t kRetries = 6;
constexpr std::uint8_t kRnrRetry = 7;      // An rnr_retry of 7 means no limit.
constexpr std::uint8_t kMinRnrTimer = 12;  // A min_rnr_timer of 12 means 0.64 ms.
constexpr std::uint8_t kHopLimit = 64;
// These bits are flags in a work request's wr_id.
constexpr std::uint64_t kFetch = std::uint64_t{1} << 63;
constexpr std::uint64_t kUnasked = std::uint64_t{1} << 62;

struct VerbsAddress {
  std::array<std::uint8_t, 16> gid;
  std::uint32_t queue_pair;
  std::uint32_t first_packet;
  std::uint32_t lid;
  std::uint8_t mtu;
  std::uint8_t reads_served;  ///< It answers this many reads and atomics at once.
  std::uint8_t gid_type;
  std::uint8_t needs_global_route;
};

std::uint8_t as_byte(int value) { return static_cast<std::uint8_t>(std::min(value, 255)); }

bool needs_global_route(const VerbsFabric& fabric) {
  return fabric.port().link_layer == IBV_LINK_LAYER_ETHERNET ||
         (fabric.port().flags & IBV_QPF_GRH_REQUIRED) != 0;
}

ibv_ah_attr route_to(const VerbsAddress& far, const VerbsFabric& fabric) {
  const Adapter& adapter = fabric.adapter();
  ibv_ah_attr route{.dlid = static_cast<std::uint16_t>(far.lid),
                    .sl = fabric.options().service_level,
                    .port_num = as_byte(adapter.port.number)};
  const bool other_subnet = !std::equal(far.gid.data(), &far.gid[8], adapter.gid.raw.begin());
  if (needs_global_route(fabric) || far.needs_global_route != 0 || other_subnet) {
    route.is_global = 1;
    std::ranges::copy(far.gid, route.grh.dgid.raw);
    route.grh.sgid_index = as_byte(adapter.gid.index);
    route.grh.hop_limit = kHopLimit;
    route.grh.traffic_class = fabric.options().traffic_class;
  }
  return route;
}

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

/// Fills in the SGE and returns num_sge, which is 0 for an empty buffer, since some adapters read a
/// length of 0 as 2 GiB.
int fill_sge(ibv_sge& sge, const LocalBuffer& buffer) {
  sge = {reinterpret_cast<std::uintptr_t>(buffer.data), buffer.length,
         static_cast<std::uint32_t>(buffer.key)};
  return buffer.length > 0 ? 1 : 0;
}

void describe_operation(ibv_send_wr& work, const Request& request) {
  constexpr std::array kOpcodes = {IBV_WR_RDMA_READ,           IBV_WR_RDMA_WRITE,
                                   IBV_WR_RDMA_WRITE_WITH_IMM, IBV_WR_SEND,
                                   IBV_WR_ATOMIC_CMP_AND_SWP,  IBV_WR_ATOMIC_FETCH_AND_ADD};
  work.opcode = kOpcodes[static_cast<std::size_t>(request.opcode)];
  work.imm_data = htonl(request.immediate);
  const auto key = static_cast<std::uint32_t>(request.remote.key);
  if (request.opcode == Opcode::kCompareSwap) {
    work.wr.atomic = {request.remote.address, request.expected, request.operand, key};
  } else if (request.opcode == Opcode::kFetchAdd) {
    work.wr.atomic = {request.remote.address, request.operand, 0, key};
  } else {
    work.wr.rdma = {request.remote.address, key};
  }
}

template <class Work>
void link_chain(std::vector<Work>& chain, std::vector<ibv_sge>& pieces) {
  for (std::size_t i = 0; i < chain.size(); ++i) {
    chain[i].sg_list = &pieces[i];
    chain[i].next = chain.data() + i + 1;
  }
}

/// Posts the first `count` of a linked chain under one doorbell.
template <class Work>
int post_chain(int (*post)(ibv_qp*, Work*, Work**), ibv_qp* queue_pair, std::vector<Work>& chain,
               std::size_t count) {
  Work* refused = nullptr;
  chain[count - 1].next = nullptr;
  const int error = post(queue_pair, chain.data(), &refused);
  chain[count - 1].next = chain.data() + count;
  return error;
}

}  // namespace

VerbsEndpoint::VerbsEndpoint(const VerbsFabric& fabric, const EndpointOptions& options)
    : Endpoint(options, fabric.capabilities().max_message),
      fabric_(fabric),
      fences_here_(fabric.adapter().port.software),
      sends_(options.send_depth),
      send_pieces_(options.send_depth),
      receives_(options.receive_depth),
      receive_pieces_(options.receive_depth) {
  link_chain(sends_, send_pieces_);
  link_chain(receives_, receive_pieces_);
  renew();
}

void VerbsEndpoint::create_queue_pair() {
  // The inline limit cannot be queried. If the requested one is refused, these are tried, which
  // real adapters have.
  constexpr std::array<std::uint32_t, 7> kInlineLimits = {UINT32_MAX, 220, 128, 96, 64, 32, 0};
  for (const std::uint32_t limit : kInlineLimits) {
    ibv_qp_init_attr init_attr{
        .send_cq = send_completions(),
        .recv_cq = receive_completions(),
        .cap = {.max_send_wr = static_cast<std::uint32_t>(sends_.size()),
                .max_recv_wr = static_cast<std::uint32_t>(receives_.size()),
                .max_send_sge = 1,
                .max_recv_sge = 1,
                .max_inline_data = std::min(limit, static_cast<std::uint32_t>(inline_limit()))},
        .qp_type = IBV_QPT_RC};
    queue_pair_.reset(ibv_create_qp(fabric_.protection_domain(), &init_attr));
    if (queue_pair_) return limit_inline(init_attr.cap.max_inline_data);
  }
}

void VerbsEndpoint::renew() {
  // The queues are made anew, so that no completion of the old connection can surface in the next.
  queue_pair_.reset();
  fetching_ = 0;
  early_.clear();
  const auto create_completions = [&](std::size_t depth) {
    return ibv_create_cq(fabric_.context(), static_cast<int>(depth), nullptr, nullptr, 0);
  };
  send_completions_.reset(create_completions(sends_.size()));
  if (send_completions_) receive_completions_.reset(create_completions(receives_.size()));
  if (send_completions_ && receive_completions_) create_queue_pair();
  if (!queue_pair_ && errno == EINVAL && sends_.size() > 1) {
    // mlx5 states its limit in WQE basic blocks, and one work request may take several.
    throw Unavailable("{} refuses a send queue of {}; lower the depth", fabric_.identity().adapter,
                      sends_.size());
  }
  if (!queue_pair_) {
    const std::string cause = explain_allocation_failure();
    throw Error("cannot create a queue pair on {}: {}", fabric_.identity().adapter, cause);
  }
  // Queue pair numbers are reused, and a stale packet must not look like a current one.
  initial_psn_ = mix(Clock::get().now()) & 0xffffff;
  ibv_qp_attr attributes{.qp_state = IBV_QPS_INIT,
                         .qp_access_flags = fabric_.remote_flags({}),
                         .pkey_index = fabric_.options().pkey_index,
                         .port_num = as_byte(fabric_.adapter().port.number)};
  modify(attributes, IBV_QP_STATE | IBV_QP_PKEY_INDEX | IBV_QP_PORT | IBV_QP_ACCESS_FLAGS,
         "initialize a queue pair");
}

void VerbsEndpoint::modify(ibv_qp_attr& attributes, int mask, std::string_view step) {
  errno = ibv_modify_qp(queue_pair(), &attributes, mask);
  if (errno == 0) return;
  const bool no_route = errno == ETIMEDOUT || errno == ENETUNREACH || errno == EHOSTUNREACH;
  const std::string cause = last_error();
  throw Error(
      "cannot {} on {}: {}{}", step, fabric_.identity().adapter, cause,
      no_route ? "; name adapters that are on one network, with adapter=NAME:PORT:GID" : "");
}

Address VerbsEndpoint::address() const {
  const Gid& gid = fabric_.adapter().gid;
  return encode_address("verbs",
                        VerbsAddress{.gid = gid.raw,
                                     .queue_pair = queue_pair_->qp_num,
                                     .first_packet = initial_psn_,
                                     .lid = fabric_.port().lid,
                                     .mtu = as_byte(fabric_.port().active_mtu),
                                     .reads_served = as_byte(fabric_.device().max_qp_rd_atom),
                                     .gid_type = static_cast<std::uint8_t>(gid.type),
                                     .needs_global_route = needs_global_route(fabric_)});
}

void VerbsEndpoint::establish(const Address& address) {
  const auto far = decode_address<VerbsAddress>("verbs", address, peer());
  const Gid& near = fabric_.adapter().gid;
  const Gid far_gid{.type = static_cast<GidType>(far.gid_type), .raw = far.gid};
  if (far_gid.type != near.type || far_gid.is_ipv4() != near.is_ipv4()) {
    throw Error(
        "{} ({} at {}) cannot reach {} ({} at {}); name matching ones with "
        "adapter=NAME:PORT:GID",
        fabric_.identity().adapter, to_string(near.type), near.address(), peer(),
        to_string(far_gid.type), far_gid.address());
  }
  ibv_qp_attr receiving{
      .qp_state = IBV_QPS_RTR,
      .path_mtu = std::min(fabric_.port().active_mtu, static_cast<ibv_mtu>(far.mtu)),
      .rq_psn = far.first_packet,
      .dest_qp_num = far.queue_pair,
      .ah_attr = route_to(far, fabric_),
      .max_dest_rd_atomic = as_byte(fabric_.device().max_qp_rd_atom),
      .min_rnr_timer = kMinRnrTimer};
  modify(receiving,
         IBV_QP_STATE | IBV_QP_AV | IBV_QP_PATH_MTU | IBV_QP_DEST_QPN | IBV_QP_RQ_PSN |
             IBV_QP_MAX_DEST_RD_ATOMIC | IBV_QP_MIN_RNR_TIMER,
         fmt::format("find a path to {} at {}", peer(), far_gid.address()));
  ibv_qp_attr sending{
      .qp_state = IBV_QPS_RTS,
      .sq_psn = initial_psn_,
      .max_rd_atomic = std::min(as_byte(fabric_.device().max_qp_init_rd_atom), far.reads_served),
      .timeout = kAckTimeout,
      .retry_cnt = kRetries,
      .rnr_retry = kRnrRetry};
  modify(sending,
         IBV_QP_STATE | IBV_QP_TIMEOUT | IBV_QP_RETRY_CNT | IBV_QP_RNR_RETRY | IBV_QP_SQ_PSN |
             IBV_QP_MAX_QP_RD_ATOMIC,
         fmt::format("start sending to {}", peer()));
}

void VerbsEndpoint::submit(std::span<const Request> batch, std::uint64_t first) {
  std::size_t posted = 0;
  for (std::size_t i = 0; fences_here_ && i < batch.size(); ++i) {
    if (!batch[i].fence) continue;
    if (i > posted) post_sends(batch.subspan(posted, i - posted), first + posted);
    posted = i;
    Waiter(Deadline::once_waiting(60), "the reads before a fence to", peer()).until([&] {
      harvest_early();
      return fetching_ == 0;
    });
  }
  post_sends(batch.subspan(posted), first + posted);
}

void VerbsEndpoint::post_sends(std::span<const Request> batch, std::uint64_t first) {
  for (std::size_t i = 0; i < batch.size(); ++i) {
    const Request& request = batch[i];
    ibv_send_wr& work = sends_[i];
    work.wr_id = first + i;
    work.num_sge = fill_sge(send_pieces_[i], request.local);
    work.send_flags = (request.signalled ? IBV_SEND_SIGNALED : 0) |
                      (request.fence && !fences_here_ ? IBV_SEND_FENCE : 0) |
                      (goes_inline(request) && work.num_sge > 0 ? IBV_SEND_INLINE : 0);
    describe_operation(work, request);
    // An empty read or write only shows that the peer is there. Soft-RoCE now and then fails an
    // empty read of a live peer, which would drop a quiet client. An empty write is sent instead,
    // and needs no key either.
    if (request.opcode == Opcode::kRead && work.num_sge == 0) work.opcode = IBV_WR_RDMA_WRITE;
    if (fences_here_ && fetches(request.opcode)) {
      work.wr_id |= kFetch | (request.signalled ? 0 : kUnasked);
      work.send_flags |= IBV_SEND_SIGNALED;
      ++fetching_;
    }
  }
  if (const int error = post_chain(ibv_post_send, queue_pair(), sends_, batch.size())) {
    errno = error;
    throw Error("cannot post a request to {}: {}", peer(), last_error());
  }
}

void VerbsEndpoint::submit_receives(std::span<const Receive> batch) {
  for (std::size_t i = 0; i < batch.size(); ++i) {
    receives_[i].wr_id = batch[i].id;
    receives_[i].num_sge = fill_sge(receive_pieces_[i], batch[i].local);
  }
  if (const int error = post_chain(ibv_post_recv, queue_pair(), receives_, batch.size())) {
    errno = error;
    throw Error("cannot post a receive: {}", last_error());
  }
}

std::size_t VerbsEndpoint::harvest(ibv_cq* queue, std::span<Completion> out) {
  std::array<ibv_wc, 32> entries;
  const int count =
      ibv_poll_cq(queue, static_cast<int>(std::min(out.size(), entries.size())), entries.data());
  if (count < 0) throw Error("the completion queue for {} has failed; see the kernel log", peer());
  for (int i = 0; i < count; ++i) {
    const ibv_wc& entry = entries[i];
    out[i] = {.id = entry.wr_id, .status = status_of(entry.status)};
    // After an error, only the id and the status are valid.
    if (entry.status != IBV_WC_SUCCESS || (entry.opcode & IBV_WC_RECV) == 0) continue;
    out[i].length = entry.byte_len;
    out[i].has_immediate = (entry.wc_flags & IBV_WC_WITH_IMM) != 0;
    out[i].immediate = out[i].has_immediate ? ntohl(entry.imm_data) : 0;
  }
  return count;
}

void VerbsEndpoint::harvest_early() {
  std::array<Completion, 32> found;
  for (Completion done : std::span(found).first(harvest(send_completions(), found))) {
    if ((done.id & kFetch) != 0) --fetching_;
    if ((done.id & kUnasked) != 0 && done.status == Status::kOk) continue;
    done.id &= ~(kFetch | kUnasked);
    early_.push_back(done);
  }
}

std::size_t VerbsEndpoint::reap(std::span<Completion> out) {
  if (!fences_here_) return harvest(send_completions(), out);
  if (early_.empty()) harvest_early();
  std::size_t count = 0;
  for (; count < out.size() && !early_.empty(); early_.pop_front()) out[count++] = early_.front();
  return count;
}

std::size_t VerbsEndpoint::reap_receives(std::span<Completion> out) {
  return harvest(receive_completions(), out);
}

}  // namespace hetbench::fabric::verbs

#pragma once

#include <functional>
#include <memory>
#include <span>
#include <vector>

#include <hetbench/durable.hpp>
#include <hetbench/fabric.hpp>
#include <hetbench/gpu.hpp>
#include <hetbench/pmem.hpp>
#include <hetbench/rank.hpp>

/// Opening a case's fabric, device and persistent memory, and connecting its ranks. Link
/// hetbench::rank, and also hetbench::gpu_setup for a device or hetbench::pmem_setup for a pool.
/// Call these from the thread that runs the fixture. A function that is called collective must be
/// called by every rank, in the same order.
namespace hetbench {

/// The parameters that with_fabric_parameters(), with_device_parameters() and
/// with_pmem_parameters() add.
namespace param {

/// The fabric's back end.
inline constexpr Choice<> kFabric{
    .name = "fabric",
    .fallback = "auto",
    .words = {"auto", "shm", "verbs", "ofi", "hostile"},
    .phase = Phase::kSetup,
    .help = "auto is hardware, else shm on one host and TCP across hosts; hostile is for testing"};
/// The libfabric provider.
inline constexpr Text kProvider{
    .name = "provider",
    .fallback = "auto",
    .phase = Phase::kSetup,
    .help = "The libfabric provider of fabric=ofi, such as cxi, efa, opx, verbs or tcp"};
/// The adapters of each role.
inline constexpr Text kAdapter{
    .name = "adapter",
    .fallback = "auto",
    .phase = Phase::kSetup,
    .help = "NAME[:PORT[:GID]] or all; A+B gives a rank both, A/B gives each role its own"};
/// The traffic class on RoCE.
inline constexpr Count kTrafficClass{
    .name = "traffic_class",
    .fallback = "0",
    .max = 255,
    .phase = Phase::kSetup,
    .help = "RoCE traffic class: four times the DSCP value, plus the ECN bits"};
/// The service level on InfiniBand.
inline constexpr Count kServiceLevel{.name = "service_level",
                                     .fallback = "0",
                                     .max = 15,
                                     .phase = Phase::kSetup,
                                     .help = "InfiniBand service level"};
/// The partition on InfiniBand.
inline constexpr Count kPkeyIndex{.name = "pkey_index",
                                  .fallback = "0",
                                  .max = 65535,
                                  .phase = Phase::kSetup,
                                  .help = "InfiniBand partition, by its place in the port's table"};
/// The path MTU on verbs.
inline constexpr SizeOrWord kMtu{
    .name = "mtu",
    .fallback = "auto",
    .min = 256,
    .max = 4096,
    .phase = Phase::kSetup,
    .help = "Path MTU of verbs, a power of two; auto is the lesser of the two ports' own",
    .implied = true};
/// How many reads and atomics a queue pair of verbs has under way.
inline constexpr CountOrWord kOutstandingReads{
    .name = "outstanding_reads",
    .fallback = "auto",
    .min = 1,
    .max = 255,
    .phase = Phase::kSetup,
    .help = "Reads and atomics that a queue pair of verbs has under way; auto is the most it can",
    .implied = true};
/// How long a queue pair of verbs waits for an acknowledgement.
inline constexpr CountOrWord kAckTimeout{
    .name = "ack_timeout",
    .fallback = "auto",
    .min = 1,
    .max = 31,
    .phase = Phase::kSetup,
    .help = "verbs sends a packet again after 4.096 us times 2 to this power; auto is 14",
    .implied = true};
/// How often a queue pair of verbs sends a packet again.
inline constexpr CountOrWord kRetryCount{
    .name = "retry_count",
    .fallback = "auto",
    .max = 7,
    .phase = Phase::kSetup,
    .help = "Times that verbs sends a packet again before it gives up; auto is 7, 6 on Soft-RoCE",
    .implied = true};
/// The delay of a modelled link.
inline constexpr Time kLinkLatency{.name = "link_latency",
                                   .fallback = "0",
                                   .max = 1,
                                   .phase = Phase::kSetup,
                                   .help = "One-way delay of a link modelled over shm"};
/// The bandwidth of a modelled link.
inline constexpr Rate kLinkBandwidth{
    .name = "link_bandwidth",
    .fallback = "0",
    .max = 1e13,
    .phase = Phase::kSetup,
    .help = "Bandwidth of that link in each direction; 0 is no limit"};

/// The kind of device.
inline constexpr Choice<> kDevice{
    .name = "device",
    .fallback = "auto",
    .words = {"auto", "cuda", "hip", "host"},
    .phase = Phase::kSetup,
    .help = "auto is a GPU if there is one, else host: CPU threads in its place"};
/// Which of the host's GPUs a rank takes.
inline constexpr CountOrWord kGpu{
    .name = "gpu",
    .fallback = "auto",
    .max = 1023,
    .phase = Phase::kSetup,
    .help = "Among the GPUs that the process sees; with auto, a host's ranks take them in turn"};

/// Where the pool is.
inline constexpr Path kPath{.name = "path",
                            .fallback = "auto",
                            .words = {"auto", "dram"},
                            .phase = Phase::kSetup,
                            .help =
                                "A directory for a scratch file, a file or a DAX device; auto is a "
                                "DAX file system, else dram",
                            .written = true};
/// Whether the data at `path` may be destroyed.
inline constexpr Flag kOverwrite{
    .name = "overwrite",
    .fallback = "false",
    .phase = Phase::kSetup,
    .help = "Permits destroying the content of the file or DAX device at `path`"};
/// The kind of persistent memory that the case insists on.
inline constexpr Choice<> kMedia{.name = "media",
                                 .fallback = "auto",
                                 .words = {"auto", "optane"},
                                 .phase = Phase::kSetup,
                                 .help = "optane skips the case on any other memory"};

/// A benchmark that makes remote writes durable lists this among its own parameters.
inline constexpr Choice<durable::Flush> kFlush{
    .name = "flush",
    .fallback = "auto",
    .words = durable::kFlushNames,
    .help = "How a remote write is made durable; auto is the cheapest that is safe on the target"};

}  // namespace param

/// The entry of Benchmark::needs for a benchmark that calls open_fabric().
inline constexpr const char* kNeedsFabric = "An RDMA adapter for hardware figures; shm otherwise";

/// Returns `own`, followed by the parameters that open_fabric() reads.
std::vector<Parameter> with_fabric_parameters(std::vector<Parameter> own);

/// The options of the ranks in one role. Throws InputError if the parameters contradict each other.
fabric::Options fabric_options(const Params& params, std::size_t role);
/// The options of this rank: those of its role, with its rail and Rank::gpu_to_reach.
fabric::Options fabric_options(const Params& params, const Rank& rank);
/// Throws InputError if the parameters contradict each other for any role. Call it in
/// Benchmark::reconcile.
void validate_fabric_parameters(const Params& params);

/// What a modelled link adds to one round trip that carries `bytes`, for Demand::extra_seconds.
double modelled_seconds(const Params& params, std::size_t bytes);

/// What the endpoints of a fabric take from their host, for Benchmark::demand.
struct EndpointCost {
  std::uint64_t memory = 0;   ///< The bytes that the fabric's library keeps for each endpoint.
  bool target_polls = false;  ///< Whether the target of one-sided requests keeps a core busy.
};
/// The cost on the fabric that the case opens, with `auto` resolved as on this host. Any thread may
/// call it. Throws InputError if the parameters contradict each other.
EndpointCost endpoint_cost(const Params& params);

/// One fabric for each adapter.
using Fabrics = std::vector<std::unique_ptr<fabric::Fabric>>;

/// Collective. Opens one fabric for each of this rank's adapters, and names them in the record.
/// With adapter=auto, those are the adapters of its rail, and a GPU may have several. Throws
/// Unavailable if the machine lacks what the case asks for.
/// A benchmark of the network itself, which revokes no region, should waive `fencing`.
Fabrics open_fabrics(Rank& rank, const Params& params,
                     fabric::Fencing fencing = fabric::Fencing::kRequired);
/// Collective. Like open_fabrics(), for a benchmark that uses one adapter. It takes the first of
/// the rank's rail. Throws Unavailable if the case names several.
std::unique_ptr<fabric::Fabric> open_fabric(Rank& rank, const Params& params,
                                            fabric::Fencing fencing = fabric::Fencing::kRequired);

/// One end of a connection that connect_all() is to make. Make one with link_to() or link_from().
struct Link {
  std::size_t peer = 0;  ///< The rank at the other end, which may be this one.
  /// Empty for an end that has no address until it is given the other end's.
  fabric::Address address;
  /// Takes the other end's address and its rank's name. An end that had no address returns it.
  std::function<fabric::Address(const fabric::Address&, const std::string&)> connect;
};

/// An end that has its address already. `connect(address, name)` is given the other end's.
Link link_to(std::size_t peer, fabric::Address address,
             std::function<void(const fabric::Address&, const std::string&)> connect);
/// Makes a link of anything that has address() and connect(), such as a fabric::Endpoint or an
/// rpc::Client.
template <class End>
Link link_to(std::size_t peer, End& end) {
  return link_to(peer, end.address(),
                 [&end](const auto& address, const auto& name) { end.connect(address, name); });
}
/// An end that answers: `server.accept(address, name)` returns its address, as rpc::Server's does.
template <class Server>
Link link_from(std::size_t peer, Server& server) {
  return {peer, {}, [&server](const auto& address, const auto& name) {
            return server.accept(address, name);
          }};
}

/// Collective. Connects the links of all ranks, and returns when every rank has. The first link
/// that rank A lists for rank B is joined to the first that B lists for A, and so on; a link to the
/// rank itself is joined to itself. A rank with no links passes none. Throws Error if two ranks
/// list different numbers of links for each other, or if neither end of a link has an address.
void connect_all(Rank& rank, std::span<const Link> links);

/// A connection to one rank, and the memory that it offers.
struct Peer {
  std::unique_ptr<fabric::Endpoint> endpoint;  ///< It is connected, and ready for requests.
  fabric::RemoteRegion region;                 ///< The memory that the rank offers.
};

/// Collective. Connects a new endpoint to every rank, this one included, and offers them `region`.
/// The result is in order of rank. Call it once for each thread that is to have its own endpoints.
std::vector<Peer> connect_all(Rank& rank, fabric::Fabric& fabric, const fabric::Region& region,
                              const fabric::EndpointOptions& options = {});

/// Collective. Connects each endpoint to the one at the same position in `peer`, and returns the
/// peer's region for each, once both sides are ready.
std::vector<fabric::RemoteRegion> connect_to_peer(Rank& rank, std::size_t peer,
                                                  std::span<fabric::Endpoint* const> endpoints,
                                                  std::span<const fabric::RemoteRegion> regions);

/// The entry of Benchmark::needs for a benchmark that calls open_device().
inline constexpr const char* kNeedsGpu = "A GPU for hardware figures; CPU threads otherwise";

/// Returns `own`, followed by `device` and `gpu`.
std::vector<Parameter> with_device_parameters(std::vector<Parameter> own);
/// Returns `own`, followed by `threads` for the host device, `device` and `gpu`.
std::vector<Parameter> with_compute_parameters(std::vector<Parameter> own);

/// Removes `device` and `gpu`. Call it in Benchmark::reconcile for a case that uses no device, so
/// that it matches the same case in the runs of any release.
void drop_device_parameters(Params& params);

/// Whether the case's `device` is a GPU for certain. For an estimate of a run's time, the harness
/// puts the device that it expects in place of `auto`.
bool names_gpu(const Params& params);

/// The demand of one rank that has a core for each of the host device's threads.
Demand compute_demand(const Params& params, std::uint64_t memory, double extra_seconds);

/// Opens the case's device, and names it in the record. The host device's threads take the rank's
/// first CPUs. Throws Unavailable.
std::unique_ptr<gpu::Device> open_device(Rank& rank, const Params& params);

/// Opens the device for a benchmark of a GPU's own path to something. The host device can only
/// exercise such a benchmark's method, so this throws Unavailable unless the case names it.
/// `subject` says, for that message, what needs a GPU.
std::unique_ptr<gpu::Device> open_real_gpu(Rank& rank, const Params& params,
                                           std::string_view subject);

/// The entry of Benchmark::needs for a benchmark that calls open_pool().
inline constexpr const char* kNeedsPmem =
    "Persistent or CXL memory as DAX for hardware figures; a file otherwise";

/// Returns `own`, followed by `path`, `overwrite` and `media`.
std::vector<Parameter> with_pmem_parameters(std::vector<Parameter> own);
/// Throws InputError if this host can already tell that the case would destroy data. Call it in
/// Benchmark::reconcile.
void validate_pmem_parameters(const Params& params);

/// Names the medium in the record. Throws Unavailable if the case asks for other media.
void name_medium(Rank& rank, const Params& params, const pmem::Medium& medium);

/// Creates the case's pool, and names its medium in the record. Every rank from `first_holder` on
/// has a pool, and those of one host get successive parts of a file or device that `path` names.
/// Throws Unavailable if this host lacks the path, and whatever pmem::Pool::create() throws.
std::unique_ptr<pmem::Pool> open_pool(Rank& rank, const Params& params, std::size_t size,
                                      std::size_t first_holder = 0);

/// The metric that mark_durability() stores. Declare it, and make it a headline.
Metric durable_metric();
/// Records what the timed writes survive. Anything short of power loss is marked as not durable.
void mark_durability(Outcome& outcome, pmem::Survives survives);

}  // namespace hetbench

#include "harness/launch/mpi_job.hpp"

#include <fcntl.h>
#include <sys/socket.h>

#include <algorithm>
#include <cmath>
#include <csignal>

#include <hetbench/group.hpp>

#include "core/host_list.hpp"
#include "core/log.hpp"
#include "core/process.hpp"
#include "harness/cluster/launch_command.hpp"
#include "harness/ipc/connection.hpp"
#include "harness/launch/losses.hpp"
#include "harness/launch/marked_lines.hpp"
#include "harness/probe/fingerprint.hpp"

namespace hetbench::harness::launch {
namespace {

/// Returns the launcher's own words in a log, on one line, without the middle if they are many.
std::string launcher_message(const std::string& log) {
  constexpr std::size_t kEachEnd = 250;
  std::vector<std::string> lines = split(log, '\n');
  std::erase_if(lines, [](const std::string& line) {
    return line.starts_with("hetbench: rank") || line.find_first_not_of("-=") == std::string::npos;
  });
  std::string words = join(lines, " ");
  if (words.size() > 2 * kEachEnd) words.replace(kEachEnd, words.size() - 2 * kEachEnd, " [...] ");
  return words;
}

class MpiJob final : public Job {
 public:
  MpiJob(const cluster::Cluster& cluster, const std::vector<std::string>& hosts,
         const Demand& demand, const ipc::Interrupts& interrupts,
         std::vector<std::string> rank_arguments)
      : cluster_(cluster),
        hosts_(hosts),
        interrupts_(interrupts),
        ranks_(hosts.size()),
        receivers_(hosts.size()) {
    constexpr double kPulsesInLimit = 10;
    std::vector<std::string> command = cluster::launch_command(
        cluster, hosts, mpi_library(), cluster::network_needs(cluster, hosts, demand));
    if (rank_arguments.empty()) {
      rank_arguments = {kMpiRankCommand, std::to_string(hosts.size()), probe::own_fingerprint(),
                        std::to_string(cluster.silence_limit / kPulsesInLimit),
                        mpi_threads_for(demand) == MpiThreads::kSingle ? "single" : "funneled"};
    }
    command.push_back(cluster.program);
    command.insert(command.end(), rank_arguments.begin(), rank_arguments.end());
    auto [ours, theirs] = ipc::socket_pair();
    fcntl(theirs.get(), F_SETFL, 0);
    orders_ = std::move(ours);
    const FileDescriptor output = output_.open();
    const FileDescriptor errors = errors_.open();
    // It is stopped by SIGTERM, because a launcher must live long enough to end its ranks on the
    // other hosts.
    launcher_.emplace(
        ChildProcess::Command{command[0],
                              command,
                              {{0, theirs.get()}, {1, output.get()}, {2, errors.get()}},
                              SIGTERM,
                              cluster::launch_environment(cluster, hosts)});
  }

  std::vector<RankResult> run(Order order, const std::function<void()>& tick) override {
    for (std::size_t index = 0; index < ranks_.size(); ++index) {
      ranks_[index] = {.result = {.host = hosts_[index], .pid = ranks_[index].result.pid}};
    }
    const auto has_started = [](const MpiRank& rank) { return rank.result.pid != 0; };
    poll_until(cluster_.launch_timeout, tick,
               [&] { return std::ranges::all_of(ranks_, has_started); });
    if (!fatal_.empty() || !std::ranges::all_of(ranks_, has_started)) return explain_no_start();

    for (const std::string& host : hosts_) order.adapters.push_back(cluster_.adapter_of(host));
    unsent_ = encode(order) + "\n";
    listen_for_pulses();
    const auto has_reported = [](const MpiRank& rank) { return rank.result.report.has_value(); };
    poll_until(order.what.timeout, tick, [&] {
      return std::ranges::all_of(ranks_, has_reported) ||
             std::ranges::any_of(ranks_, &MpiRank::complains);
    });
    if (!std::ranges::all_of(ranks_, has_reported)) explain_trouble(order.what.timeout, tick);
    return results();
  }

  bool finish() override {
    orders_ = {};
    listen_for_pulses();
    const auto all_done = [&] {
      return std::ranges::all_of(ranks_,
                                 [](const MpiRank& rank) { return rank.state == LineKind::kDone; });
    };
    poll_until(cluster_.launch_timeout, [] {}, all_done);
    // MPICH over UCX's TCP often hangs in MPI_Finalize, which says nothing about our ranks.
    poll_until(3, [] {}, [] { return false; });
    if (exit_status_ ? *exit_status_ == 0 : all_done()) return true;
    warn("after its last case, {} on {} {}: {}", cluster_.command, compress_hosts(hosts_),
         exit_status_ ? describe_exit(*exit_status_) : "hung", launcher_message(take_log()));
    return false;
  }

 private:
  struct MpiRank {
    [[nodiscard]] bool complains() const {
      return !result.fault.empty() ||
             (result.report && result.report->status != store::Status::kOk);
    }

    RankResult result;
    std::optional<LineKind> state;
    std::optional<double> heard;  ///< It last spoke then. This is absent unless it owes pulses.
  };

  void listen_for_pulses() {
    if (cluster_.silence_limit == 0) return;
    for (MpiRank& rank : ranks_) rank.heard = monotonic_seconds();
  }

  [[nodiscard]] bool has_been_silent(const MpiRank& rank, double seconds) const {
    return rank.heard && rank.state != LineKind::kDone && looked_at_ - *rank.heard > seconds;
  }

  [[nodiscard]] bool some_rank_is_silent() const {
    return std::ranges::any_of(
        ranks_, [&](const MpiRank& rank) { return has_been_silent(rank, cluster_.silence_limit); });
  }

  /// A long order goes in parts, since a launcher that is stuck would never take it all.
  void send_some() {
    if (unsent_.empty()) return;
    const ssize_t sent = send(orders_.get(), unsent_.data(), unsent_.size(), MSG_NOSIGNAL);
    if (sent >= 0 || errno != EAGAIN) unsent_.erase(0, sent >= 0 ? sent : unsent_.size());
  }

  /// This also returns once the launcher has exited, a rank has fallen silent, or one has found
  /// that the job cannot start.
  template <class Done>
  void poll_until(double seconds, const std::function<void()>& tick, const Done& done) {
    const Deadline deadline = Deadline::after(seconds);
    while (!done() && !exit_status_ && fatal_.empty() && !deadline.expired() &&
           !some_rank_is_silent()) {
      send_some();
      std::vector<pollfd> descriptors = {output_.interest(), errors_.interest()};
      if (!unsent_.empty()) descriptors.push_back({orders_.get(), POLLOUT, 0});
      interrupts_.wait(descriptors,
                       std::min(deadline.seconds_left(), descriptors[0].fd < 0 ? 0.002 : 0.1));
      // The exit is noted before the output is read, so that nothing which the launcher wrote is
      // missed.
      exit_status_ = launcher_->wait(0);
      looked_at_ = monotonic_seconds();
      errors_.collect();
      unread_ += output_.take();
      std::size_t start = 0;
      for (std::size_t end = 0; (end = unread_.find('\n', start)) != std::string::npos;
           start = end + 1) {
        read_line(std::string_view(unread_).substr(start, end - start));
      }
      unread_.erase(0, start);
      tick();
    }
  }

  void read_line(std::string_view line) {
    if (!has_mark(line)) {
      if (!trim(line).empty() && stray_.size() < kMiB) stray_.append(line).append("\n");
      return;
    }
    const std::optional<MarkedLine> marked = read_marked_line(line);
    if (!marked) return;
    const auto& [kind, speaker, sequence, rest] = *marked;
    if (kind == LineKind::kFatal) fatal_.emplace(trim(rest));
    if (speaker >= ranks_.size()) return;
    MpiRank& rank = ranks_[speaker];
    if (rank.heard) rank.heard = monotonic_seconds();
    if (kind == LineKind::kHello) rank.result.pid = std::atoi(rest.c_str());
    if (kind == LineKind::kCrashed) rank.result.fault = describe_exit(std::atoi(rest.c_str()));
    if (kind == LineKind::kWaiting || kind == LineKind::kBusy || kind == LineKind::kDone)
      rank.state = kind;
    if (const auto received = receivers_[speaker].take(*marked)) take_report(*received);
  }

  void take_report(const ReportReceiver::Received& received) {
    RankResult& result = ranks_.at(received.rank).result;
    if (received.report) {
      result.report = decode_report(*received.report);
    } else {
      result.fault = kGarbledReport;
    }
  }

  std::string take_log() { return std::exchange(stray_, {}) + errors_.take(); }

  std::vector<RankResult> results() {
    std::vector<RankResult> all;
    all.reserve(ranks_.size());
    for (const MpiRank& rank : ranks_) all.push_back(rank.result);
    all[0].log += take_log();
    return all;
  }

  /// Returns what the launcher did and said, which ends up in rank 0's log too.
  std::string launcher_report() {
    const std::string& log = ranks_[0].result.log += take_log();
    const std::string words = launcher_message(log);
    return fmt::format("{} {}{}", cluster_.command,
                       exit_status_ ? describe_exit(*exit_status_)
                                    : "gave no answer within the launch_timeout of " +
                                          format_exact(cluster_.launch_timeout, Unit::kSeconds),
                       words.empty() ? "" : ": " + words);
  }

  std::vector<RankResult> explain_no_start() {
    const std::string cause =
        fatal_.empty() ? launcher_report() : join(std::vector(fatal_.begin(), fatal_.end()), "; ");
    ranks_[0].result.job_fault = fmt::format("no start on {}: {}", compress_hosts(hosts_), cause);
    ranks_[0].result.never_started = true;
    return results();
  }

  void explain_trouble(double timeout, const std::function<void()>& tick) {
    const auto complaint = [&] { return std::ranges::any_of(ranks_, &MpiRank::complains); };
    // The first to complain is often only the victim, so the others get a moment.
    if (complaint()) poll_until(0.2, tick, [] { return false; });
    if (some_rank_is_silent()) return blame_silent_ranks();
    const bool timed_out = !exit_status_ && !complaint();
    const auto spoke = [](const MpiRank& rank) { return rank.state || rank.complains(); };
    const auto is_waiting = [](const MpiRank& rank) { return rank.state == LineKind::kWaiting; };
    const bool all_waiting = std::ranges::all_of(ranks_, is_waiting);
    const bool some_spoke = std::ranges::any_of(ranks_, spoke);
    const bool all_spoke = std::ranges::all_of(ranks_, spoke);
    if (!timed_out && complaint()) return;
    if (!timed_out) {
      ranks_[0].result.job_fault =
          fmt::format("on {}, {}", compress_hosts(hosts_), launcher_report());
    }
    const std::set<std::string> named = hosts_that_launcher_lost(ranks_[0].result.log, hosts_);
    for (MpiRank& rank : ranks_) {
      // Beside a silent rank, one that answers may only be waiting for it on the fabric.
      if (timed_out && (all_spoke ? all_waiting || !is_waiting(rank) : !spoke(rank))) {
        rank.result.fault =
            fmt::format("{} after {}",
                        rank.state ? "hung or was too slow, and timed out"
                                   : "is dead, stopped or cut off, and timed out",
                        format_exact(std::round(timeout * 1000) / 1000, Unit::kSeconds));
      } else if (!timed_out && !spoke(rank) &&
                 (named.empty() ? some_spoke : named.contains(rank.result.host))) {
        rank.result.fault = "was lost";
      }
    }
  }

  void blame_silent_ranks() {
    for (MpiRank& rank : ranks_) {
      // Ranks that were lost together had their last pulses at slightly different times.
      if (!has_been_silent(rank, cluster_.silence_limit / 2)) continue;
      rank.result.fault = fmt::format("is dead, stopped or cut off, and was silent for {}",
                                      format_exact(cluster_.silence_limit, Unit::kSeconds));
    }
  }

  cluster::Cluster cluster_;
  std::vector<std::string> hosts_;
  const ipc::Interrupts& interrupts_;
  double looked_at_ = 0;  ///< All that the ranks had said by then has been read.
  std::vector<MpiRank> ranks_;
  std::vector<ReportReceiver> receivers_;  ///< Unlike `ranks_`, these last from order to order.
  FileDescriptor orders_;
  std::string unsent_;
  ipc::LogTail output_{ipc::LogTail::kUnlimited};
  ipc::LogTail errors_;
  std::string unread_;
  std::string stray_;
  std::set<std::string> fatal_;
  std::optional<int> exit_status_;
  std::optional<ChildProcess> launcher_;
};

/// Debian can have both Open MPI and MPICH, and `mpirun` is then only one of them.
std::string local_mpirun() {
  const std::string own = mpi_library().starts_with("Open MPI") ? "mpirun.openmpi" : "mpirun.mpich";
  return is_installed(own) ? own : "mpirun";
}

}  // namespace

std::string why_no_local_mpi() {
  if (mpi_library().empty()) {
    return "this build has no MPI; install libopenmpi-dev, remove build/ and run scripts/build";
  }
  return is_installed(local_mpirun()) ? ""
                                      : "mpirun is not on PATH; install it, or load its module";
}

cluster::Cluster with_local_mpi(cluster::Cluster cluster, std::size_t ranks, std::size_t cpus) {
  cluster.launcher = cluster::Launcher::kMpirun;
  cluster.command = local_mpirun();
  cluster.launcher_args.clear();
  if (!mpi_library().starts_with("Open MPI")) return cluster;
  // They run as whoever runs the other local ranks, and listen on loopback alone.
  cluster.launcher_args = {"--allow-run-as-root", "--mca", "oob_tcp_if_include", "lo", "--mca",
                           "btl_tcp_if_include",  "lo"};
  if (ranks > cpus) {
    cluster.launcher_args.insert(cluster.launcher_args.end(),
                                 {"--mca", "mpi_yield_when_idle", "1"});
  }
  return cluster;
}

void require_launcher(const cluster::Cluster& cluster) {
  if (cluster.launcher == cluster::Launcher::kLocal) return;
  if (mpi_library().empty()) {
    throw Error(
        "{} needs a build with MPI; install libopenmpi-dev or load the site's MPI, remove "
        "build/ and run scripts/build. For this host alone, use a cluster file with "
        "launcher = \"local\"",
        to_string(cluster.launcher));
  }
  if (!is_installed(cluster.command)) {
    throw Error(
        "the launcher {} is not installed on {}, or not on PATH; load its module, or give "
        "its path as `command` in the cluster file",
        cluster.command, host_name());
  }
}

MpiThreads mpi_threads_for(const Demand& demand) {
  const auto has_one_thread = [](const RankDemand& rank) { return rank.threads == 1; };
  return demand.mpi && std::ranges::all_of(demand.ranks, has_one_thread) ? MpiThreads::kSingle
                                                                         : MpiThreads::kFunneled;
}

std::unique_ptr<Job> start_mpi_job(const cluster::Cluster& cluster,
                                   const std::vector<std::string>& hosts, const Demand& demand,
                                   const ipc::Interrupts& interrupts,
                                   const std::vector<std::string>& rank_arguments) {
  return std::make_unique<MpiJob>(cluster, hosts, demand, interrupts, rank_arguments);
}

}  // namespace hetbench::harness::launch

#include "harness/import/commands.hpp"

namespace hetbench::harness::import {
namespace {

using CommandWords = std::span<const std::string_view>;

std::string_view without_folder(std::string_view word) { return word.substr(word.rfind('/') + 1); }

bool is_launcher(std::string_view word) {
  return is_one_of(without_folder(word),
                   {"srun", "mpirun", "mpiexec", "mpiexec.hydra", "mpirun_rsh", "oshrun", "jsrun",
                    "aprun", "nvshmrun", "torchrun", "numactl", "taskset"});
}

bool is_known_program(std::string_view word) {
  const std::string_view name = without_folder(word);
  if (name.find_first_of(".:=") != name.npos) return false;
  return name.starts_with("osu_") || name.starts_with("shmem_") || name == "nvbandwidth" ||
         name.ends_with("_perf") || name.ends_with("_perf_mpi") ||
         (name.starts_with("ib_") && (name.ends_with("_bw") || name.ends_with("_lat")));
}

/// A script runs these between its benchmarks, often with a benchmark's name as an argument.
bool is_housekeeping(std::string_view word) {
  return is_one_of(without_folder(word),
                   {"echo",  "printf", "for",   "case",   "[",     "[[",    "'['",     "test",
                    "tee",   "cat",    "grep",  "awk",    "sed",   "tail",  "head",    "ls",
                    "which", "cd",     "mkdir", "rm",     "cp",    "mv",    "date",    "sleep",
                    "ldd",   "local",  "pkill", "source", "chmod", "touch", "hostname"});
}

/// Returns the NAME of "NAME=VALUE", or nothing for another word.
std::string_view assigned_variable(std::string_view word) {
  const std::size_t end =
      word.find_first_not_of("ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz0123456789_");
  return end != word.npos && word[end] == '=' ? word.substr(0, end) : "";
}

/// Says whether a communication library or a GPU's runtime reads this variable.
bool tunes_library(std::string_view name) {
  return !name.starts_with("NCCL_DEBUG") &&
         starts_with_any(name,
                         {"NCCL_", "RCCL_", "UCX_", "UCC_", "FI_", "OMPI_MCA_", "MPICH_", "MV2_",
                          "I_MPI_", "NVSHMEM_", "CUDA_", "HSA_", "HIP_", "ROCR_", "OMP_"});
}

/// A script may pass a token in any other variable, so only a checksum of its value is stored.
std::string without_secret(std::string_view word) {
  for (std::size_t at = 0; at < word.size();) {
    const std::string_view name = assigned_variable(word.substr(at));
    if (!name.empty() && !tunes_library(name) && name != lower_case(name)) {
      const std::size_t value = at + name.size() + 1;
      return fmt::format("{}#{:.6}", word.substr(0, value), checksum_of(word.substr(value)));
    }
    at = std::min(word.find_first_of("=,'\"", at), word.size()) + 1;
  }
  return std::string(word);
}

/// Returns what follows the "+" of `set -x` or a shell's prompt, or nothing if there is neither.
CommandWords after_prompt(CommandWords words) {
  if (words[0].find_first_not_of('+') == std::string_view::npos) return words.subspan(1);
  for (std::size_t i = 0; i < std::min<std::size_t>(words.size(), 3); ++i) {
    if (words[i].ends_with('$') || (words[i].ends_with('#') && mentions(words[0], "@")))
      return words.subspan(i + 1);
  }
  return {};
}

/// A script may print its command after words of its own, such as "Run 3:".
CommandWords announced_command(CommandWords words) {
  const auto program = std::ranges::find_if(words, is_known_program);
  if (program == words.end()) return {};
  const auto start = std::find_if(words.begin(), program, [](std::string_view word) {
    return is_launcher(word) || tunes_library(assigned_variable(word));
  });
  const bool has_option = program + 1 != words.end() && program[1].starts_with('-');
  return start != program || has_option ? CommandWords(start, words.end()) : CommandWords();
}

class CommandReader {
 public:
  CommandReader(const Stream& stream, std::map<std::size_t, std::vector<std::string>>& commands)
      : stream_(stream), commands_(commands) {}

  void read(const Line& line) {
    constexpr std::size_t kLongestCommand = 8 * kKiB;
    if (line.text.empty() || mentions(line.text, "NCCL INFO")) return;
    const auto all = words_of(line.text.substr(0, kLongestCommand));
    CommandWords words = after_prompt(all);
    if (words.empty()) return add(announced_command(all), line);
    if (words[0] == "export" || words[0] == "unset") return read_export(words);
    // The shell echoes each assignment before a command on a line of its own.
    for (; !words.empty() && !assigned_variable(words[0]).empty(); words = words.subspan(1)) {
      const std::string_view name = assigned_variable(words[0]);
      if (tunes_library(name)) set(exported_.contains(name) ? exported_ : for_next_, words[0]);
    }
    if (words.empty() || is_housekeeping(words[0])) return;
    const auto shows_benchmark = [](std::string_view word) {
      return is_known_program(word) || word.starts_with("--benchmark_");
    };
    if (is_launcher(words[0]) || mentions(words[0], "/") ||
        std::ranges::any_of(words, shows_benchmark))
      add(words, line);
  }

  void finish() {}

 private:
  using Variables = std::map<std::string_view, std::string_view>;

  static void set(Variables& variables, std::string_view assignment) {
    constexpr std::size_t kMostVariables = 100;
    const std::string_view name = assigned_variable(assignment);
    if (variables.size() < kMostVariables || variables.contains(name)) variables[name] = assignment;
  }

  void read_export(CommandWords words) {
    for (const std::string_view word : words.subspan(1)) {
      if (words[0] == "unset") exported_.erase(word);
      if (tunes_library(assigned_variable(word))) set(exported_, word);
    }
  }

  void add(CommandWords words, const Line& line) {
    if (words.empty()) return;
    std::vector<std::string>& command = commands_[stream_.line_in_file(line.number)];
    for_next_.insert(exported_.begin(), exported_.end());
    for (const auto& variable : std::exchange(for_next_, {})) command.emplace_back(variable.second);
    for (const std::string_view word : words) {
      // Where the output goes does not change what is measured.
      if (starts_with_any(word, {"|", ">", "2>", "&>"}) || word == "&") break;
      command.push_back(without_secret(word));
    }
  }

  const Stream& stream_;
  std::map<std::size_t, std::vector<std::string>>& commands_;
  Variables exported_, for_next_;
};

/// Says whether an option names an output file, or a place that the record has in its own right.
/// With such options no two hosts of a fleet would have run the same command.
bool is_incidental(std::string_view option, const Imported& record) {
  if (is_one_of(option, {"--output", "--error", "--job-name", "--jobid", "--output-filename",
                         "--out_json_file", "--benchmark_out", "-J"}))
    return true;
  if (record.source == "perftest" && is_one_of(option, {"-d", "--ib-dev", "-p", "--port"}))
    return true;
  return record.names_its_host() && is_one_of(option, {"-w", "--nodelist", "-H", "-host", "--host",
                                                       "-hosts", "-hostfile", "--hostfile"});
}

/// perftest's client ends its command with the server's name or address.
bool names_server(std::string_view word) {
  return !word.starts_with('-') && !is_known_program(word) && word == lower_case(word) &&
         (!is_digits(word.substr(0, 1)) || std::ranges::count(word, '.') == 3);
}

std::string command_text(const std::vector<std::string>& words, const Imported& record) {
  std::vector<std::string> kept;
  for (std::size_t i = 0; i < words.size(); ++i) {
    const std::string_view word = words[i];
    if (is_incidental(word.substr(0, word.find('=')), record)) {
      const bool takes_next = !mentions(word, "=") && i + 1 < words.size();
      if (takes_next && !words[i + 1].starts_with('-')) ++i;
    } else if (record.source != "perftest" || i + 1 < words.size() || !names_server(word)) {
      kept.push_back(words[i]);
    }
  }
  constexpr std::size_t kLongestShown = 160;
  const std::string text = join(kept, " ");
  return text.size() <= kLongestShown
             ? text
             : fmt::format("{:.{}}... #{:.8}", text, kLongestShown, checksum_of(text));
}

}  // namespace

EchoedCommands::EchoedCommands(std::span<const Stream> streams) {
  for (const Stream& stream : streams) {
    const bool is_labelled = !(stream.host + stream.heading + stream.task).empty();
    read_lines(stream.text, CommandReader(stream, commands_[is_labelled ? &stream : nullptr]));
  }
}

void EchoedCommands::describe(const Stream& stream, Imported& record) const {
  for (const Stream* writer : std::array<const Stream*, 2>{&stream, nullptr}) {
    const auto commands = commands_.find(writer);
    if (commands == commands_.end()) continue;
    const auto below = commands->second.lower_bound(record.line);
    if (below == commands->second.begin()) continue;
    return record.context.set("command", command_text(std::prev(below)->second, record));
  }
}

}  // namespace hetbench::harness::import

#include "harness/compare/baselines.hpp"

#include <fcntl.h>
#include <unistd.h>

#include <algorithm>
#include <cctype>
#include <cstdlib>

#include <hetbench/error.hpp>

#include "core/host_list.hpp"
#include "core/log.hpp"
#include "harness/output/table.hpp"
#include "harness/store/run_directory.hpp"
#include "harness/store/summary.hpp"

namespace hetbench::harness::compare {
namespace {

namespace fs = std::filesystem;

/// This file names the run that was copied. Only a directory that has it is ever replaced or
/// removed.
constexpr const char* kBaselineMark = "saved-from.txt";

fs::path baselines_folder() {
  const char* named = std::getenv("HETBENCH_BASELINES");
  return named != nullptr && *named != '\0' ? named : "results/baselines";
}

bool is_baseline_name(const std::string& name) {
  return !name.empty() && name.size() <= 100 && name[0] != '.' && name[0] != '-' &&
         std::ranges::all_of(name, [](unsigned char c) {
           return std::isalnum(c) != 0 || c == '.' || c == '-' || c == '_';
         });
}

bool is_baseline(const std::string& name) {
  std::error_code unreadable;
  return is_baseline_name(name) &&
         fs::exists(baselines_folder() / name / kBaselineMark, unreadable);
}

std::vector<std::string> baseline_names() {
  std::vector<std::string> names;
  std::error_code none_yet;
  for (const fs::directory_entry& entry : fs::directory_iterator(baselines_folder(), none_yet)) {
    if (is_baseline(entry.path().filename())) names.push_back(entry.path().filename());
  }
  std::ranges::sort(names);
  return names;
}

std::string no_such_baseline(const std::string& name) {
  const std::vector<std::string> names = baseline_names();
  return names.empty() ? fmt::format("{} holds no baseline", baselines_folder().string())
                       : unknown_name("baseline", name, names);
}

/// This is a directory beside the baselines that no listing shows, and that goes with this object.
class Staging {
 public:
  Staging() : path_((baselines_folder() / ".saving-XXXXXX").string()) {
    fs::create_directories(baselines_folder());
    if (mkdtemp(path_.data()) == nullptr) {
      throw fs::filesystem_error("", std::error_code(errno, std::generic_category()));
    }
  }
  Staging(const Staging&) = delete;
  Staging& operator=(const Staging&) = delete;
  ~Staging() {
    std::error_code ignored;
    fs::remove_all(path_, ignored);
  }

  fs::path operator/(const char* name) const { return fs::path(path_) / name; }

 private:
  std::string path_;
};

void copy_run(const fs::path& run, const fs::path& copy) {
  store::RunDirectory(copy).replace(kBaselineMark, fs::absolute(run).string() + "\n");
  for (const char* name : {"run.json", "records.jsonl", "findings.json"}) {
    if (!fs::exists(run / name)) continue;
    fs::copy_file(run / name, copy / name);
    if (fsync(FileDescriptor(open((copy / name).c_str(), O_RDONLY | O_CLOEXEC)).get()) != 0) {
      throw fs::filesystem_error("", std::error_code(errno, std::generic_category()));
    }
  }
}

void require_fit_for_baseline(const fs::path& run) {
  const store::RunSummary summary = store::summarize(run);
  if (summary.count(store::Status::kOk) == 0) {
    throw InputError("{} measured nothing, so it cannot be a baseline; `hetbench show` says why",
                     run.string());
  }
  if (const std::size_t gaps = summary.missing() + summary.count(store::Status::kFailed);
      gaps > 0) {
    warn(
        "{} records of {} are failed or missing, and no comparison will guard a case that the "
        "baseline lacks",
        gaps, run.string());
  }
}

}  // namespace

void save_baseline(const std::string& name, const fs::path& run, IfTaken if_taken) {
  if (!is_baseline_name(name)) {
    throw InputError(
        "'{}' cannot name a baseline; use up to 100 letters, digits, '.', '-' and "
        "'_', as in `hetbench baseline save nightly DIR`",
        name);
  }
  const fs::path target = baselines_folder() / name;
  const bool taken = is_baseline(name);
  if (taken && if_taken == IfTaken::kRefuse) {
    throw InputError("the baseline {} exists; add --replace, or choose another name", name);
  }
  if (std::error_code unreadable; !taken && fs::exists(target, unreadable)) {
    throw InputError("{} exists and is no baseline; choose another name", target.string());
  }
  require_fit_for_baseline(run);
  try {
    const Staging staging;
    copy_run(run, staging / "new");
    // Network file systems cannot exchange two names in one step.
    if (taken) fs::rename(target, staging / "old");
    std::error_code error;
    fs::rename(staging / "new", target, error);
    if (error && taken) fs::rename(staging / "old", target);
    if (error) throw fs::filesystem_error("", error);
  } catch (const fs::filesystem_error& error) {
    throw Error("cannot save {}: {}; HETBENCH_BASELINES names another place", target.string(),
                error.code().message());
  }
  output::print(target.string() + "\n");
}

void remove_baseline(const std::string& name) {
  if (!is_baseline(name)) throw InputError("{}", no_such_baseline(name));
  const fs::path target = baselines_folder() / name;
  std::error_code error;
  fs::remove_all(target, error);
  if (error) throw Error("cannot remove {}: {}", target.string(), error.message());
}

void list_baselines() {
  output::TextTable table{
      .columns = {{"name"}, {"measured"}, {"cases", true}, {"commit"}, {"hosts"}, {"from"}}};
  for (const std::string& name : baseline_names()) {
    const fs::path path = baselines_folder() / name;
    const store::Manifest manifest = store::read_manifest(path);
    const store::Invocation& first = manifest.invocations.front();
    table.rows.push_back({name, first.started, std::to_string(manifest.plan.cases.size()),
                          first.build.commit, compress_hosts(first.host_names()),
                          read_setting(path / kBaselineMark)});
  }
  if (table.rows.empty()) {
    return warn("{}; make one with `hetbench baseline save NAME DIR`", no_such_baseline(""));
  }
  // Scripts read this list, so each baseline stays on one line.
  output::print(output::render_text(table, SIZE_MAX));
}

fs::path locate_run(const std::string& word) {
  std::error_code unreadable;
  if (!is_baseline(word)) {
    if (!is_baseline_name(word) || fs::exists(word, unreadable)) return word;
    throw InputError("{} is not a run: the directory does not exist, and {}", word,
                     no_such_baseline(word));
  }
  fs::path saved = baselines_folder() / word;
  if (store::holds_run(word) && !fs::equivalent(word, saved, unreadable)) {
    throw InputError("{0} is both a run here and a baseline; write ./{0} or {1}", word,
                     saved.string());
  }
  return saved;
}

}  // namespace hetbench::harness::compare

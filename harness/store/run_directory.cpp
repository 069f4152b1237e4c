#include "harness/store/run_directory.hpp"

#include <fcntl.h>
#include <sys/file.h>
#include <sys/stat.h>
#include <unistd.h>

#include <algorithm>
#include <cctype>
#include <cerrno>

#include <hetbench/error.hpp>

#include "harness/store/replacement.hpp"

namespace hetbench::harness::store {
namespace {

namespace fs = std::filesystem;

constexpr std::string_view kKeptAndResumable =
    "Finished records are kept; mend that, then use --resume";

[[noreturn]] void fail_to_write(const fs::path& file) {
  const std::string cause = last_error();
  throw Error("cannot write {}: {}. {}", file.string(), cause, kKeptAndResumable);
}

void make_directories(const fs::path& directory) {
  std::error_code error;
  fs::create_directories(directory, error);
  if (!error) return;
  if (error == std::errc::no_space_on_device) {
    throw Error("cannot create {}: {}", directory.string(), error.message());
  }
  throw InputError("cannot create {}: {}; choose another place with --out", directory.string(),
                   error.message());
}

std::string file_name_from(std::string text) {
  std::ranges::replace_if(text, [](unsigned char c) { return std::isalnum(c) == 0; }, '-');
  while (text.ends_with('-')) text.pop_back();
  return text.substr(0, 100);
}

/// No copy of a file has its inode and the nanosecond of its last change, nor can an archive set
/// them. The lock is never written, so both last.
std::optional<std::string> identity_of_lock(const fs::path& directory) {
  struct stat lock{};
  if (lstat((directory / ".lock").c_str(), &lock) != 0 || lock.st_uid != geteuid())
    return std::nullopt;
  return fmt::format("{} {}.{:09}\n", lock.st_ino, lock.st_ctim.tv_sec, lock.st_ctim.tv_nsec);
}

}  // namespace

bool was_begun_here(const fs::path& directory) {
  const std::optional<std::string> identity = identity_of_lock(directory);
  return identity && identity == read_file(directory / ".origin");
}

bool holds_run(const fs::path& directory) {
  std::error_code unreadable;
  return fs::exists(directory / "run.json", unreadable);
}

fs::path make_default_directory(const std::string& label) {
  const fs::path parent = "results/runs";
  make_directories(parent);
  std::string time = utc_now();
  std::erase(time, ':');
  const std::string stem = file_name_from(time + "-" + label);
  for (int attempt = 1;; ++attempt) {
    fs::path path = parent / (attempt == 1 ? stem : fmt::format("{}-{}", stem, attempt));
    if (mkdir(path.c_str(), 0777) == 0) return path;
    if (errno != EEXIST) {
      const std::string cause = last_error();
      throw InputError("cannot create {}: {}; choose another place with --out", path.string(),
                       cause);
    }
  }
}

RunDirectory::RunDirectory(fs::path path) : path_(std::move(path)) {
  make_directories(path_);
  lock_ = FileDescriptor(open((path_ / ".lock").c_str(), O_RDWR | O_CREAT | O_CLOEXEC, 0666));
  if (lock_ && flock(lock_.get(), LOCK_EX | LOCK_NB) == 0) return;
  if (errno == ENOSPC) fail_to_write(path_);
  const std::string cause =
      errno == EWOULDBLOCK ? "another hetbench is running there" : last_error();
  throw InputError("cannot lock {}: {}; choose another place with --out", path_.string(), cause);
}

void RunDirectory::refuse_to_overwrite() const {
  if (holds_run(path_)) {
    throw InputError("{} already holds a run; add --resume to complete it, or choose another --out",
                     path_.string());
  }
  for (const char* name :
       {"records.jsonl", "superseded.jsonl", "findings.json", "outliers.json", "claims.json"}) {
    if (fs::exists(path_ / name) && !fs::is_empty(path_ / name)) {
      throw InputError("{} already exists; choose another --out", (path_ / name).string());
    }
  }
}

void RunDirectory::start(const Manifest& manifest) {
  refuse_to_overwrite();
  open_records();
  replace("run.json", to_text(manifest));
  for (const auto& [name, text] : manifest.plan.suites) {
    // The name may come from a stranger's run, and the directory may be a project with suites.
    const fs::path copy = "suites" / fs::path(name).filename();
    std::error_code in_the_way;
    fs::create_directory(path_ / "suites", in_the_way);
    if (!in_the_way && !fs::exists(fs::symlink_status(path_ / copy))) replace(copy, text);
  }
}

void RunDirectory::mark_as_begun_here() {
  if (const auto identity = identity_of_lock(path_)) replace(".origin", *identity);
}

void RunDirectory::resume(const Manifest& manifest,
                          const std::function<bool(const Record&)>& keep) {
  const fs::path aside = path_ / "superseded.jsonl";
  Replacement kept(records_file(path_), kKeptAndResumable);
  Replacement superseded(aside, kKeptAndResumable);
  if (fs::exists(aside)) {
    read_records(aside,
                 [&](Record& /*record*/, std::string_view line) { superseded.write_line(line); });
  }
  bool any_superseded = false;
  read_records(records_file(path_), [&](Record& record, std::string_view line) {
    const bool stays = keep(record);
    (stays ? kept : superseded).write_line(line);
    any_superseded |= !stays;
  });
  // In this order, a crash may leave a record in both files, but never in neither.
  if (any_superseded) superseded.commit();
  replace("run.json", to_text(manifest));
  for (const char* derived : {"findings.json", "outliers.json", "claims.json"})
    fs::remove(path_ / derived);
  kept.commit();
  open_records();
}

void RunDirectory::open_records() {
  const fs::path file = records_file(path_);
  records_ = FileDescriptor(open(file.c_str(), O_CREAT | O_CLOEXEC | O_WRONLY | O_APPEND, 0666));
  if (!records_) fail_to_write(file);
}

void RunDirectory::append(std::span<const Record> records) {
  std::string lines;
  for (const Record& record : records) lines += to_line(record);
  const off_t whole = lseek(records_.get(), 0, SEEK_END);
  if (write_all(records_.get(), lines) && fdatasync(records_.get()) == 0) return;
  const int cause = errno;
  // Should this fail too, readers still know a torn line when they see one.
  [[maybe_unused]] const int ignored = ftruncate(records_.get(), whole);
  errno = cause;
  fail_to_write(records_file(path_));
}

std::string RunDirectory::save_log(const std::string& name, const std::string& text) {
  std::error_code reported_below;
  fs::create_directory(path_ / "logs", reported_below);
  // A superseded record keeps its own log.
  for (int attempt = 1;; ++attempt) {
    std::string file = fmt::format("logs/{}.{}.log", file_name_from(name), attempt);
    if (fs::exists(path_ / file)) continue;
    replace(file, text);
    return file;
  }
}

std::string RunDirectory::name_profiles(const std::string& name) {
  fs::create_directory(path_ / "profiles");
  // A superseded record keeps its own profiles.
  for (int attempt = 1;; ++attempt) {
    const std::string stem = fmt::format("{}.{}-", file_name_from(name), attempt);
    const auto has_stem = [&](const fs::directory_entry& file) {
      return file.path().filename().string().starts_with(stem);
    };
    if (std::none_of(fs::directory_iterator(path_ / "profiles"), {}, has_stem))
      return "profiles/" + stem;
  }
}

void RunDirectory::replace(const std::string& name, const std::string& text) {
  Replacement file(path_ / name, kKeptAndResumable);
  file.write(text);
  file.commit();
}

}  // namespace hetbench::harness::store

#pragma once

#include <filesystem>
#include <functional>
#include <span>

#include <hetbench/detail/posix.hpp>

#include "harness/store/manifest.hpp"
#include "harness/store/record.hpp"

namespace hetbench::harness::store {

inline std::filesystem::path records_file(const std::filesystem::path& run) {
  return run / "records.jsonl";
}

/// Streams the records of a run to `visit`, as read_records() does.
inline void for_each_record(const std::filesystem::path& run,
                            const std::function<void(Record&)>& visit) {
  read_records(records_file(run),
               [&](Record& record, std::string_view /*line*/) { visit(record); });
}

bool holds_run(const std::filesystem::path& directory);

/// Says whether this user's `hetbench run` began the run in this very directory. It is false for a
/// copy or an unpacked archive, whatever their files say.
bool was_begun_here(const std::filesystem::path& directory);

/// Creates a new directory under results/runs, named for the time and `label`.
std::filesystem::path make_default_directory(const std::string& label);

/// This is the one writer of a run. Whatever a method has written is on disk when it returns, and a
/// crash at any point leaves whole files, but for the last line of a record file.
class RunDirectory {
 public:
  /// Creates the directory if need be. Throws InputError if another process is writing there.
  explicit RunDirectory(std::filesystem::path path);

  /// Throws InputError if start() would overwrite anything.
  void refuse_to_overwrite() const;
  /// Also writes a copy of each of the plan's suite files, where no file is in its way.
  void start(const Manifest& manifest);
  /// Makes was_begun_here() true.
  void mark_as_begun_here();
  /// Moves the records that `keep` refuses to superseded.jsonl, and drops a torn line.
  void resume(const Manifest& manifest, const std::function<bool(const Record&)>& keep);

  void append(const Record& record) { append({&record, 1}); }
  void append(std::span<const Record> records);
  /// Returns the file's name within the run.
  std::string save_log(const std::string& name, const std::string& text);
  /// Returns a name within the run that no file of profiles/ begins with, and makes that folder.
  std::string name_profiles(const std::string& name);
  /// Writes a whole file of the run, in place of any earlier one.
  void replace(const std::string& name, const std::string& text);

  /// Call this before changing the working directory.
  void make_path_absolute() { path_ = std::filesystem::absolute(path_); }
  [[nodiscard]] const std::filesystem::path& path() const { return path_; }

 private:
  void open_records();

  std::filesystem::path path_;
  FileDescriptor lock_;
  FileDescriptor records_;
};

}  // namespace hetbench::harness::store

#include "harness/import/import.hpp"

#include "core/log.hpp"
#include "core/text_file.hpp"
#include "harness/claims/claims.hpp"
#include "harness/import/declarations.hpp"
#include "harness/import/failures.hpp"
#include "harness/import/formats.hpp"
#include "harness/import/pooling.hpp"
#include "harness/import/stored_import.hpp"
#include "harness/output/outlier_report.hpp"
#include "harness/plan/suite.hpp"

namespace hetbench::harness::import {
namespace {

std::string figures_of(const store::Record& record) {
  std::string figures = record.benchmark;
  for (const store::Measurement& metric : record.metrics)
    figures += fmt::format(" {:.9g}", metric.value);
  return figures;
}

/// Keeps the records of an import, by the file that each came from, so that no file counts twice.
class Collection {
 public:
  /// Starts with what an earlier import stored.
  explicit Collection(Imports stored) {
    for (Imported& record : stored) keep(std::move(record));
  }

  enum class Outcome {
    kAdded,
    kKnown,  ///< Its records are here already.
    kGrown,  ///< It starts with all of an earlier file, whose records give way to its own.
  };
  /// `records` are what the file with these `bytes` holds.
  Outcome add(std::string_view bytes, Imports records) {
    if (records.empty()) return Outcome::kAdded;
    lengths_.insert(bytes.size());
    const std::map<std::size_t, std::string> starts = checksums_of_starts(bytes, lengths_);
    const FileId file = *starts.rbegin();
    const auto was_stored = [&](const store::Record& record) {
      return figures_without_file_.contains(figures_of(record));
    };
    if (by_file_.contains(file) ||
        (!figures_without_file_.empty() && std::ranges::all_of(records, was_stored))) {
      return Outcome::kKnown;
    }
    const std::size_t replaced_before = replaced_.size();
    for (const auto& start : starts) {
      const auto earlier = by_file_.find(start);
      if (earlier != by_file_.end())
        replaced_.insert(earlier->second.begin(), earlier->second.end());
    }
    for (Imported& record : records) {
      std::tie(record.file_bytes, record.file_checksum) = file;
      keep(std::move(record));
    }
    return replaced_.size() > replaced_before ? Outcome::kGrown : Outcome::kAdded;
  }

  /// Returns the records in the order in which they came.
  Imports take() && {
    Imports kept;
    kept.reserve(records_.size() - replaced_.size());
    for (std::size_t position = 0; position < records_.size(); ++position) {
      if (!replaced_.contains(position)) kept.push_back(std::move(records_[position]));
    }
    records_ = {};
    return kept;
  }

 private:
  using FileId = std::pair<std::size_t, std::string>;

  void keep(Imported record) {
    if (record.file_checksum.empty()) {
      figures_without_file_.insert(figures_of(record));
    } else {
      by_file_[{record.file_bytes, record.file_checksum}].push_back(records_.size());
      lengths_.insert(record.file_bytes);
    }
    add_import(records_, std::move(record));
  }

  Imports records_;
  std::map<FileId, std::vector<std::size_t>> by_file_;
  std::set<std::size_t> lengths_;
  std::set<std::size_t> replaced_;
  std::set<std::string> figures_without_file_;  ///< Their records have no file checksum.
};

constexpr std::size_t kMaxImportBytes = 256 * kMiB;
constexpr std::size_t kMostRefusals = 20;

/// Returns nothing unless the text is a time, since other formats may mean something else by that
/// key.
std::optional<double> interval_in(const std::string& text) {
  try {
    const auto seconds = static_cast<double>(parse_quantity(text, Unit::kSeconds));
    return seconds >= 1e-3 ? std::optional(seconds) : std::nullopt;
  } catch (const InputError&) {
    return std::nullopt;
  }
}

/// Says each thing once, however many files it is true of.
class FileWarnings {
 public:
  void add(const std::string& path, const std::string& text) {
    const auto [place, is_new] = positions_.try_emplace(text, warnings_.size());
    if (is_new) warnings_.push_back({text});
    std::vector<std::string>& paths = warnings_[place->second].paths;
    if (paths.empty() || paths.back() != path) paths.push_back(path);
  }

  void print() const {
    for (const auto& [text, paths] : warnings_) {
      const std::string more = fmt::format("{} and {} more files", paths.front(), paths.size() - 1);
      warn("{}: {}", paths.size() <= 3 ? join(paths, ", ") : more, text);
    }
  }

 private:
  struct Warning {
    std::string text;
    std::vector<std::string> paths;
  };
  std::vector<Warning> warnings_;
  std::map<std::string, std::size_t> positions_;
};

class Importer {
 public:
  /// `manifest` and `stored` are those of an earlier import, if this one adds to it.
  Importer(const Catalog& catalog, const ImportRequest& request, store::Manifest manifest,
           Imports stored)
      : catalog_(catalog), manifest_(std::move(manifest)), collection_(std::move(stored)) {
    if (!request.fidelity.empty()) {
      const std::vector<std::string> names(kFidelityNames.begin(), kFidelityNames.end());
      if (std::ranges::count(names, request.fidelity) == 0) {
        throw InputError("{}", unknown_name("fidelity", request.fidelity, names));
      }
      vouched_ = enum_named<Fidelity>(kFidelityNames, request.fidelity);
    }
    for (const std::string& text : request.settings) {
      const plan::Setting& setting = settings_.emplace_back(plan::parse_setting(text, "--set"));
      if (setting.key.empty() || setting.values.empty()) {
        throw InputError("--set takes KEY=VALUE, not '{}'", text);
      }
      if (setting.key == "interval") interval_ = interval_in(setting.values);
    }
  }

  void add_file(const std::string& path) {
    std::error_code no_plain_file;
    const auto place = std::filesystem::canonical(path, no_plain_file);
    if (!no_plain_file && !files_.insert(place).second) {
      return warn("{} is named twice, and is read once", path);
    }
    try {
      const TextFile file = read_text(path, kMaxImportBytes);
      Reading reading = read_any_format(file.text(), catalog_, interval_);
      report_remarks(reading, path);
      for (Imported& record : reading.records) complete(record, path);
      const Collection::Outcome outcome = collection_.add(file.bytes, std::move(reading.records));
      if (outcome == Collection::Outcome::kKnown) {
        warnings_.add(path,
                      fmt::format("the same content has been imported already, and counts once{}",
                                  settings_.empty() ? ""
                                                    : ", with the parameters that it had then; to "
                                                      "change them, import into a new --out"));
      } else if (outcome == Collection::Outcome::kGrown) {
        warnings_.add(path,
                      "it begins with all of a file that has been imported, and takes its place");
      }
    } catch (const InputError& error) {
      // Among a fleet's logs, the user should learn of all the bad ones at once.
      refusals_.push_back(fmt::format("{}: {}", path, error.what()));
      if (refusals_.size() == kMostRefusals) refuse();
    }
  }

  /// Returns run.json and the text of records.jsonl.
  std::pair<store::Manifest, std::string> finish() && {
    if (!refusals_.empty()) refuse();
    warnings_.print();
    Imports records = std::move(collection_).take();
    if (const std::size_t echoes = drop_echoes(records); echoes > 0) {
      warn("rows left out, because a server or a JSON file repeats a client's text: {}", echoes);
    }
    if (std::ranges::count(records, store::Status::kSkipped, &store::Record::status) ==
        std::ssize(records)) {
      throw InputError("the files hold no measurement, so there is nothing to import");
    }
    for (const auto& [benchmark, keys] : split_by_context(records)) {
      warn("runs of {} that differ in {} are separate cases, not repetitions", benchmark,
           join(std::vector(keys.begin(), keys.end()), ", "));
    }
    fail_missing_cases(records);
    std::map<plan::CaseKey, std::size_t> repetitions;
    std::string lines;
    manifest_.plan.cases.clear();
    for (Imported& record : records) {
      record.repetition = repetitions[record]++;
      if (record.repetition == 0) {
        manifest_.plan.cases.push_back({{record.benchmark, record.params}});
        declare(record);
      }
      lines += line_of_import(record);
    }
    // The fewest repetitions count, so that a case with fewer files than another does not look
    // incomplete.
    manifest_.plan.repetitions = records.size();
    for (const auto& entry : repetitions) {
      manifest_.plan.repetitions = std::min(manifest_.plan.repetitions, entry.second);
    }
    for (auto& entry : manifest_.benchmarks) finish_declaration(entry.second);
    return {std::move(manifest_), std::move(lines)};
  }

 private:
  [[noreturn]] void refuse() const {
    if (refusals_.size() == 1) throw InputError("{}", refusals_.front());
    for (const std::string& refusal : refusals_) warn("{}", refusal);
    throw InputError(
        "these {} files cannot be read, so nothing was imported; mend them, or leave them out",
        refusals_.size());
  }

  void report_remarks(Reading& reading, const std::string& path) {
    for (const Remark& remark : reading.remarks) {
      const std::string text = (remark.is_loss ? "left out: " : "") + remark.with_line();
      warnings_.add(path, text);
      // The terminal is soon forgotten, and the run should not look complete.
      if (!remark.is_loss || reading.records.empty()) continue;
      reading.records.front().notes.insert(
          fmt::format("Of {}, {}.", std::filesystem::path(path).filename().string(), text));
    }
    for (const Imported& record : reading.records) {
      const Value* host = record.params.find("host");
      if (!record.unfinished) continue;
      warnings_.add(path, fmt::format("{} failed{}: {}", record.benchmark,
                                      host != nullptr ? " on " + Parameter{}.format(*host) : "",
                                      record.reason));
    }
    if (!reading.records.empty() && !reading.records.front().unfinished &&
        std::ranges::count(reading.records, store::Status::kOk, &store::Record::status) == 0) {
      warnings_.add(path, "it holds no measurement: " + reading.records.front().reason);
    }
  }

  /// Adds what the command says, and what all imported records have.
  void complete(Imported& record, const std::string& path) {
    for (const plan::Setting& setting : settings_) {
      const Value value =
          imported_value(catalog_.find(record.benchmark), setting.key, setting.values);
      // A log knows a host only by one of its names.
      const bool may_differ =
          record.guessed.contains(setting.key) ||
          (record.source != "csv" && (setting.key == "host" || setting.key == "peer"));
      const Value* own = record.params.find(setting.key);
      if (own != nullptr && *own != value && !may_differ) {
        throw InputError("it says {}={}, which --set contradicts", setting.key,
                         Parameter{}.format(*own));
      }
      record.params.set(setting.key, value);
    }
    for (const auto& entry : record.params) record.context.erase(entry.first);
    if (record.unfinished) record.unfinished->params = record.params;
    settle_fidelity(record, path);
    if (record.source == "nccl-tests" && !record.unfinished &&
        record.params.find("collective") == nullptr) {
      warnings_.add(
          path,
          "the collective is not named. Import each by itself, with --set collective=NAME "
          "and --append, or some may count as repetitions of another");
    }
    if (record.status != store::Status::kOk) record.metrics.clear();
    record.notes.insert(fmt::format("Imported from {}{}.", record.source,
                                    record.checks.empty() ? ", with no check of the work" : ""));
    record.time = manifest_.invocations.back().started;
    record.build = manifest_.invocations.back().build.commit;
    declare(record);
  }

  void declare(const store::Record& record) {
    const auto [place, is_new] = manifest_.benchmarks.try_emplace(record.benchmark);
    if (is_new) place->second = begin_declaration(catalog_, record);
    extend_declaration(place->second, record);
  }

  void settle_fidelity(Imported& record, const std::string& path) {
    const std::optional<Fidelity> shown = record.shown_fidelity;
    record.fidelity = shown ? std::max(*shown, vouched_.value_or(*shown))
                            : vouched_.value_or(Fidelity::kSoftware);
    if (vouched_ && record.fidelity != *vouched_) {
      warnings_.add(path, fmt::format("it shows the fidelity {}, which --fidelity cannot raise",
                                      to_string(record.fidelity)));
    }
    if (shown) return;
    record.notes.insert(vouched_ ? "The fidelity is the one given with --fidelity."
                                 : "The file does not show what it was measured on, so it counts "
                                   "as software; import it with --fidelity hardware if it was.");
  }

  const Catalog& catalog_;
  store::Manifest manifest_;
  Collection collection_;
  std::optional<Fidelity> vouched_;
  std::vector<plan::Setting> settings_;
  std::optional<double> interval_;
  std::set<std::filesystem::path> files_;
  FileWarnings warnings_;
  std::vector<std::string> refusals_;
};

std::pair<store::Manifest, std::string> read_files(const Catalog& catalog,
                                                   const ImportRequest& request,
                                                   store::Manifest manifest, Imports stored) {
  Importer importer(catalog, request, std::move(manifest), std::move(stored));
  for (const std::string& path : request.files) importer.add_file(path);
  return std::move(importer).finish();
}

store::RunSummary judge_import(store::RunDirectory& directory) {
  store::RunSummary summary = store::summarize(directory.path());
  output::save_outliers(directory, summary);
  claims::save_claims(directory, summary.manifest);
  return summary;
}

store::RunSummary start_import(const Catalog& catalog, const ImportRequest& request,
                               const store::Invocation& invocation) {
  auto [manifest, lines] = read_files(catalog, request, {{invocation}}, {});
  store::RunDirectory directory(request.out);
  directory.start(manifest);
  try {
    directory.replace("records.jsonl", std::exchange(lines, {}));
  } catch (const Error&) {
    const std::string cause = last_error();
    std::filesystem::remove(directory.path() / "run.json");
    throw Error("cannot write {}: {}; nothing was imported",
                store::records_file(request.out).string(), cause);
  }
  return judge_import(directory);
}

store::RunSummary append_to_import(const Catalog& catalog, const ImportRequest& request,
                                   const store::Invocation& invocation) {
  store::RunDirectory directory(request.out);
  const store::Manifest before = store::read_manifest(directory.path());
  // Only a run that was measured has probes.
  if (!before.invocations.front().host_names().empty()) {
    throw InputError(
        "{} holds a run that was measured, and --append adds only to an import; choose "
        "another --out, and name both to report or claims",
        request.out);
  }
  store::Manifest extended = before;
  extended.invocations.push_back(invocation);
  auto [manifest, lines] =
      read_files(catalog, request, std::move(extended), read_stored_import(directory.path()));
  // Each file is replaced whole. In this order a crash leaves at worst a plan with cases that have
  // no record yet, which the same command then adds.
  bool has_new_plan = false;
  try {
    directory.replace("run.json", store::to_text(manifest));
    has_new_plan = true;
    directory.replace("records.jsonl", std::exchange(lines, {}));
  } catch (const Error&) {
    const std::string cause = last_error();
    if (has_new_plan) directory.replace("run.json", store::to_text(before));
    throw Error("cannot write in {}: {}; nothing was added, and nothing is lost", request.out,
                cause);
  }
  for (const char* derived : {"outliers.json", "claims.json"})
    std::filesystem::remove(directory.path() / derived);
  return judge_import(directory);
}

}  // namespace

store::RunSummary import_files(const Catalog& catalog, const ImportRequest& request,
                               const store::Invocation& invocation) {
  if (!store::holds_run(request.out)) return start_import(catalog, request, invocation);
  if (request.append) return append_to_import(catalog, request, invocation);
  throw InputError("{} already holds a run; add to it with --append, or choose another --out",
                   request.out);
}

}  // namespace hetbench::harness::import

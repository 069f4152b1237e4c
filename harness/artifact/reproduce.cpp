#include "harness/artifact/reproduce.hpp"

#include <nlohmann/json.hpp>

#include <numeric>

#include "core/log.hpp"
#include "harness/artifact/disclosure.hpp"
#include "harness/artifact/like.hpp"
#include "harness/artifact/rehearsal.hpp"
#include "harness/claims/claims.hpp"
#include "harness/ipc/interrupts.hpp"
#include "harness/output/progress.hpp"
#include "harness/output/table.hpp"

namespace hetbench::harness::artifact {
namespace {

namespace fs = std::filesystem;

constexpr const char* kIndexFile = "reproduction.json";
constexpr const char* kQuickCaveat =
    "--quick only shows that everything works; its figures and verdicts are not results";

/// Relative paths in the file start at its folder, and those of the command line do not.
class InFolder {
 public:
  explicit InFolder(const fs::path& folder) {
    if (!folder.empty()) fs::current_path(folder);
  }
  InFolder(const InFolder&) = delete;
  InFolder& operator=(const InFolder&) = delete;
  ~InFolder() {
    std::error_code removed;
    fs::current_path(before_, removed);
  }

 private:
  fs::path before_ = fs::current_path();
};

std::size_t count_cases(const std::vector<CaseSet>& sets) {
  return std::accumulate(sets.begin(), sets.end(), std::size_t{0},
                         [](std::size_t sum, const CaseSet& set) { return sum + set.size(); });
}

bool lies_within(const Item& item, const std::vector<CaseSet>& sets) {
  return std::ranges::equal(sets, item.cases, std::ranges::includes);
}

/// Carries out one `hetbench reproduce`, step by step.
class Reproduction {
 public:
  Reproduction(const Catalog& catalog, ReproduceRequest request)
      : catalog_(catalog),
        request_(std::move(request)),
        file_(read_artifact_file(catalog, request_.file)),
        out_(fs::absolute(request_.run.out)) {}

  int execute() {
    if (!check_file()) return 2;
    choose_cases();
    check_directory();
    if (request_.run.dry_run) {
      print_items();
      return measure();
    }
    prepare_to_leave_directory(request_.run);
    directory_.emplace(out_);
    keep_sources();
    const int measuring = measure();
    save_index();
    const int drawing = draw();
    judge();
    if (request_.quick) warn("{}", kQuickCaveat);
    return measuring == 0 && drawing == 0 ? 0 : 1;
  }

 private:
  [[nodiscard]] fs::path run_of(const Experiment& experiment) const {
    return out_ / "runs" / experiment.name;
  }

  bool check_file() {
    {
      const InFolder inside(file_.folder);
      experiments_ = plan_experiments(catalog_, file_, request_.run, request_.quick);
    }
    std::optional<Rehearsal> rehearsal = rehearse(file_, request_.file, experiments_);
    if (!rehearsal) return false;
    rehearsal_ = std::move(*rehearsal);
    std::map<std::string, Benchmark> declarations;
    for (const auto& stored : rehearsal_.stored_runs)
      declarations.merge(store::read_manifest(file_.folder / stored.second).benchmarks);
    for (const Experiment& experiment : experiments_) {
      for (const auto& command : experiment.plan.commands)
        declarations.try_emplace(command.first, *experiment.catalog.find(command.first));
    }
    claims::check_claims(file_.claims, catalog_, declarations);
    if (rehearsal_.items.empty()) {
      throw InputError("{} has no [[figure]], [[table]], [[number]] or claim; add one",
                       request_.file);
    }
    return true;
  }

  void choose_cases() {
    needed_.resize(experiments_.size());
    for (std::size_t i = 0; i < experiments_.size() && request_.figures.empty(); ++i) {
      for (std::size_t index = 0; index < experiments_[i].plan.cases.size(); ++index)
        needed_[i].insert(index);
    }
    std::vector<std::string> names;
    for (const Item& item : rehearsal_.items) {
      names.push_back(item.name);
      if (item.kind == "number" && std::ranges::count(names, "numbers") == 0)
        names.emplace_back("numbers");
      for (std::size_t i = 0; i < experiments_.size() && is_asked_for(item); ++i)
        needed_[i].insert(item.cases[i].begin(), item.cases[i].end());
    }
    for (const std::string& name : request_.figures) {
      if (std::ranges::count(names, name) > 0) continue;
      throw InputError("--figure: {}", unknown_name("figure, table, number or claim", name, names));
    }
  }

  [[nodiscard]] bool is_asked_for(const Item& item) const {
    const std::vector<std::string>& asked = request_.figures;
    return asked.empty() || std::ranges::count(asked, item.name) > 0 ||
           (item.kind == "number" && std::ranges::count(asked, "numbers") > 0);
  }

  /// Only a directory that this command made for this file is written to again.
  void check_directory() const {
    const std::string& shown = request_.run.out;
    const std::optional<std::string> text = read_file(out_ / kIndexFile);
    if (!text) {
      const auto is_lock = [](const fs::path& entry) { return entry.filename() == ".lock"; };
      if (fs::exists(out_) &&
          !(fs::is_directory(out_) && std::all_of(fs::directory_iterator(out_), {}, is_lock))) {
        throw InputError("{} exists and is not empty; choose another --out", shown);
      }
      return;
    }
    Json index = Json::parse(*text, nullptr, false);
    if (!index.is_object() || index["file"] != file_.name) {
      throw InputError("{} holds the results of another file than {}; choose another --out", shown,
                       file_.name);
    }
    if (index["quick"] != request_.quick) {
      throw InputError("{} was begun {} --quick, and the two must not mix; choose another --out",
                       shown, request_.quick ? "without" : "with");
    }
    for (std::size_t i = 0; i < experiments_.size(); ++i) {
      const fs::path run = run_of(experiments_[i]);
      static_cast<void>(experiments_[i].plan_for(run, needed_[i]));
      if (needed_[i].empty() || !store::holds_run(run) || !request_.run.cluster.empty()) continue;
      // A resumed run would take its stored cluster file, which may be a stranger's.
      const std::string before = store::read_manifest(run).invocations.back().cluster_file;
      if (!before.empty())
        throw InputError("{} was begun with --cluster {}; name it again", shown, before);
    }
  }

  void print_items() const {
    output::TextTable table{.title = file_.name, .columns = {{"name"}, {"kind"}, {"cases", true}}};
    for (const Item& item : rehearsal_.items) {
      if (is_asked_for(item))
        table.rows.push_back({item.name, item.kind, std::to_string(count_cases(item.cases))});
    }
    output::print(output::render(table, output::Markup::kText));
  }

  /// The copies let anyone draw everything again from this directory alone.
  void keep_sources() {
    const auto keep = [&](const fs::path& name, const std::string& text) {
      fs::create_directories((out_ / "source" / name).parent_path());
      directory_->replace("source" / name, text);
      sources_.insert(name);
    };
    // The index comes first, since it is what marks the directory as ours.
    save_index();
    keep(file_.name, file_.text);
    file_.companions.merge(rehearsal_.companions);
    for (const std::string& name : file_.companions) {
      const std::optional<std::string> text = read_file(file_.folder / name);
      if (!text) throw InputError("cannot read {}: {}", name, last_error());
      keep(name, *text);
    }
    for (const auto& [name, run] : rehearsal_.stored_runs) {
      for (const char* part : {"run.json", "records.jsonl", "findings.json", "outliers.json",
                               "claims.json", "verdict.json"}) {
        const fs::path path = fs::path(run) / part;
        if (const auto text = read_file(file_.folder / path)) keep(path, *text);
        sources_.erase(path);
      }
    }
    save_index();
  }

  [[nodiscard]] std::vector<CaseSet> finished_cases() const {
    std::vector<CaseSet> finished;
    finished.reserve(experiments_.size());
    for (const Experiment& experiment : experiments_)
      finished.push_back(experiment.finished_in(run_of(experiment)));
    return finished;
  }

  /// Maps the name of each run that exists to its place within the directory.
  [[nodiscard]] Json runs() const {
    Json places = Json::object();
    for (const Experiment& experiment : experiments_) {
      if (store::holds_run(run_of(experiment))) places[experiment.name] = "runs/" + experiment.name;
    }
    for (const auto& [name, run] : rehearsal_.stored_runs) places[name] = "source/" + run;
    return places;
  }

  void save_index() {
    const std::vector<CaseSet> finished = finished_cases();
    std::vector<std::string> ready;
    for (const Item& item : rehearsal_.items) {
      if (item.kind != "claim" && lies_within(item, finished)) ready.push_back(item.name);
    }
    const Json index = {{"format", store::kFormatVersion},
                        {"file", file_.name},
                        {"quick", request_.quick},
                        {"sources", sources_},
                        {"runs", runs()},
                        {"ready", ready}};
    directory_->replace(kIndexFile, store::dump(index, 1) + "\n");
  }

  int measure() {
    const InFolder inside(file_.folder);
    std::vector<run::RunRequest> steps;
    std::set<std::string> told;
    output::Outlook whole;
    for (std::size_t i = 0; i < experiments_.size(); ++i) {
      if (needed_[i].empty()) continue;
      const Experiment& experiment = experiments_[i];
      const fs::path run = run_of(experiment);
      run::RunRequest step = request_.run;
      step.plan = {};
      step.out = run;
      step.resume = store::holds_run(run);
      step.given = experiment.plan_for(run, needed_[i]);
      step.each = experiment.each;
      step.counters = experiment.plan.counters;
      step.shows = false;
      std::erase_if(step.given->remarks,
                    [&](const std::string& remark) { return !told.insert(remark).second; });
      step.on_estimate = [&](const output::Outlook& outlook) {
        whole.least_seconds += outlook.least_seconds;
        whole.most_seconds += outlook.most_seconds;
      };
      if (!step.cluster.empty()) step.cluster = called_from_ / step.cluster;
      if (step.resume && is_complete(run, *step.given, experiment.finished_in(run), needed_[i])) {
        warn("suite {}: all that is needed was measured before", experiment.name);
        continue;
      }
      disclose("suite " + experiment.name,
               side_effects_of(experiment.catalog, *step.given, request_.run.plan.settings));
      steps.push_back(std::move(step));
    }
    int status = 0;
    for (const run::RunRequest& step : steps) {
      const std::string name = fs::path(step.out).filename();
      if (step.dry_run) output::print(fmt::format("Suite {}\n", name));
      try {
        status |= run::run_benchmarks(catalog_, step);
      } catch (const InputError& refusal) {
        // A suite that this machine cannot hold, or whose input has changed, spares the others.
        warn("suite {}: {}", name, refusal.what());
        status = 1;
      } catch (const ipc::Interrupted&) {
        if (directory_) save_index();
        warn("to go on with all the suites, give the same command again");
        throw;
      }
      if (step.dry_run) output::print("\n");
    }
    if (request_.run.dry_run && status == 0 && steps.size() > 1)
      output::print(fmt::format("Estimated time of all suites: {}.\n", whole.time()));
    return status;
  }

  static bool is_complete(const fs::path& run, const plan::Plan& plan, const CaseSet& finished,
                          const CaseSet& needed) {
    const store::RunSummary summary = store::summarize(run);
    const plan::Plan& stored = summary.manifest.plan;
    return std::ranges::includes(finished, needed) && summary.count(store::Status::kFailed) == 0 &&
           stored.repetitions == plan.repetitions &&
           (!plan.until || plan.until->width == stored.until->width);
  }

  int draw() {
    // A run's own claims.json gains the file's claims, which a figure may take as references.
    for (const Experiment& experiment : experiments_) {
      if (!store::holds_run(run_of(experiment))) continue;
      store::RunDirectory run(run_of(experiment));
      claims::save_claims(run, store::read_manifest(run.path()), file_.claims);
    }
    std::vector<std::string> arguments = {"redraw", "--out=" + (shown_out_ / "figures").string()};
    for (const Item& item : rehearsal_.items) {
      if (item.kind != "claim" && is_asked_for(item)) arguments.push_back("--only=" + item.name);
    }
    if (arguments.size() == 2) return 0;
    arguments.insert(arguments.end(), {"--", shown_out_});
    return call_plots(arguments);
  }

  /// The files get every claim, and the screen those that this call's cases bear on.
  void judge() {
    if (file_.claims.empty()) return;
    std::vector<std::string> paths;
    for (const Json& place : runs()) paths.push_back(out_ / place.get<std::string>());
    const std::vector<claims::JudgedClaim> all = claims::judge_runs(file_.claims, paths);
    directory_->replace("claims.json", claims::claims_json(all));
    directory_->replace("claims.txt", (request_.quick ? fmt::format("{}.\n\n", kQuickCaveat) : "") +
                                          claims::claims_text(all));
    std::vector<claims::JudgedClaim> concerned;
    for (std::size_t position = 0; const Item& item : rehearsal_.items) {
      if (item.kind != "claim") continue;
      if (is_asked_for(item) || (count_cases(item.cases) > 0 && lies_within(item, needed_)))
        concerned.push_back(all[position]);
      ++position;
    }
    if (concerned.empty()) return;
    output::print("\n" + claims::claims_table(concerned));
    output::print(output::render_line((shown_out_ / "claims.txt").string() +
                                      " gives each verdict's source and reason."));
  }

  const Catalog& catalog_;
  ReproduceRequest request_;
  ArtifactFile file_;
  fs::path out_;
  fs::path shown_out_ = request_.run.out;
  fs::path called_from_ = fs::current_path();
  std::vector<Experiment> experiments_;
  Rehearsal rehearsal_;
  std::vector<CaseSet> needed_;  ///< There is one set for each experiment.
  std::set<std::string> sources_;
  std::optional<store::RunDirectory> directory_;
};

}  // namespace

int reproduce(const Catalog& catalog, ReproduceRequest request) {
  if (request.run.out.empty()) throw InputError("name a directory for the results with --out DIR");
  return Reproduction(catalog, std::move(request)).execute();
}

}  // namespace hetbench::harness::artifact

#pragma once

#include <optional>
#include <string_view>

#include "hardware/perftest/report.hpp"
#include "harness/import/reading.hpp"

/// There is a reader for each format. A log may hold several tools' output, so each reader takes
/// what is its own and passes over the rest. It keeps every whole table, and remarks on whatever it
/// leaves out. InputError is for a fault that spoils the whole file. Naming the file is left to the
/// caller.
namespace hetbench::harness::import {

/// Parts the text into streams, and gives each to every reader. Throws InputError if there is no
/// record, unless the file is whole and merely has none. `interval` is as for read_pcm().
Reading read_any_format(std::string_view text, const Catalog& catalog,
                        std::optional<double> interval);

void read_perftest(perftest::Output output, const Catalog& catalog, Reading& reading);
void read_osu(std::string_view text, Reading& reading);
void read_nccl_text(std::string_view text, Reading& reading);
void read_nvbandwidth_text(std::string_view text, Reading& reading);
void read_nvshmem(std::string_view text, Reading& reading);
/// Reads Google Benchmark's console output and CSV.
void read_gbench_tables(std::string_view text, Reading& reading);
/// `interval` is the seconds of a sample, if known.
void read_pcm(std::string_view text, std::optional<double> interval, Reading& reading);
/// Returns false unless the text is our CSV, which shares its file with nothing else.
bool read_csv(std::string_view text, const Catalog& catalog, Reading& reading);

/// These take one document, and throw nlohmann::json::exception if it is damaged.
void read_nccl_json(std::string_view text, Reading& reading);
void read_nvbandwidth_json(std::string_view text, Reading& reading);
void read_gbench_json(std::string_view text, Reading& reading);

}  // namespace hetbench::harness::import

#pragma once

#include <string>

#include "harness/store/record.hpp"

namespace hetbench::harness {

/// A parameter's value: as `declared` reads it if that is one of ours, else by its looks.
Value imported_value(const Benchmark* declared, const std::string& key, const std::string& text);

/// Lower for a time, higher for a rate.
Better usual_direction(Unit unit);
Measurement imported_metric(std::string name, double value, Unit unit);

/// "Bi-Directional Bandwidth" gives "bi_directional_bandwidth".
std::string identifier_from(std::string_view words);

/// Ours if we have that benchmark, but without its checks; else an empty one.
Benchmark begin_declaration(const Catalog& catalog, const Record& record);
/// Adds what the record has and the declaration lacks. Throws InputError if their units differ.
void extend_declaration(Benchmark& declaration, const Record& record);
/// Chooses the headline and the figures where there are none.
void finish_declaration(Benchmark& declaration);

}  // namespace hetbench::harness

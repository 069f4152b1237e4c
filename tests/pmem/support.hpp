#pragma once

#include <string>

#include <hetbench/benchmark.hpp>
#include <hetbench/error.hpp>

namespace hetbench::test {

/// The message of what `action` throws, or nothing.
template <class Thrown, class Action>
std::string message_of(const Action& action) {
  try {
    action();
  } catch (const Thrown& error) {
    return error.what();
  }
  return "";
}

/// A case as the planner would make it.
inline Params planned(const Benchmark& declared, const Params& settings) {
  Catalog catalog;
  catalog.add(declared);
  Params params;
  for (const Parameter& parameter : catalog.find(declared.name)->parameters) {
    params.set(parameter.name, parameter.parse(parameter.fallback).front());
  }
  for (const auto& [key, value] : settings) params.set(key, value);
  declared.reconcile(params);
  return params;
}

}  // namespace hetbench::test

#define EXPECT_MENTIONS(text, part) EXPECT_PRED_FORMAT2(::testing::IsSubstring, part, text)
#define EXPECT_REFUSED(statement, type, part) \
  EXPECT_MENTIONS(::hetbench::test::message_of<type>([&] { static_cast<void>(statement); }), part)

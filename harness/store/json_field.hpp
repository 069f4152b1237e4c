#pragma once

#include <nlohmann/json.hpp>

#include <string>
#include <vector>

#include <hetbench/error.hpp>

#include "core/names.hpp"
#include "harness/store/json.hpp"

namespace hetbench::harness::store {

/// Returns an exception's message, without the "[json.exception.type_error.302]" that means nothing
/// to a user.
inline std::string_view plain_message(const std::exception& error) {
  std::string_view message = error.what();
  if (message.starts_with("[json.")) message.remove_prefix(message.find("] ") + 2);
  return message;
}

/// This is a part of a stored document that knows its path, so that damage is reported with its
/// key. Every method throws InputError. The document must outlive it.
class JsonField {
 public:
  explicit JsonField(const Json& json, std::string place = "")
      : json_(&json), place_(std::move(place)) {}

  [[nodiscard]] const Json& json() const { return *json_; }

  /// Gives `reader(json())`, and puts the place before any error of that.
  template <class Reader>
  [[nodiscard]] auto read(const Reader& reader) const {
    try {
      return reader(*json_);
    } catch (const std::exception& error) {
      throw InputError("{} is damaged ({}); restore the file, or correct that entry",
                       place_.empty() ? "it" : place_, plain_message(error));
    }
  }

  template <class T>
  [[nodiscard]] T get() const {
    return read([](const Json& json) { return json.get<T>(); });
  }
  template <class T>
  operator T() const {  // NOLINT(google-explicit-constructor)
    return get<T>();
  }

  /// Returns the enumerator whose name this holds.
  template <class Enum, class Names>
  [[nodiscard]] Enum among(const Names& names) const {
    return read([&](const Json& json) { return enum_named<Enum>(names, json.get<std::string>()); });
  }

  JsonField operator[](const char* key) const {
    return JsonField(*read([&](const Json& json) { return &json.at(key); }),
                     place_.empty() ? key : place_ + "." + key);
  }

  /// Returns `fallback` if this object lacks the key.
  template <class T>
  T value(const char* key, T fallback) const {
    return json_->is_object() && !json_->contains(key) ? fallback : (*this)[key].template get<T>();
  }

  [[nodiscard]] std::vector<JsonField> elements() const {
    std::vector<JsonField> fields;
    const auto* all = read([](const Json& json) { return &json.get_ref<const Json::array_t&>(); });
    fields.reserve(all->size());
    for (const Json& element : *all) {
      fields.emplace_back(element, fmt::format("{}[{}]", place_, fields.size()));
    }
    return fields;
  }

 private:
  const Json* json_;
  std::string place_;
};

}  // namespace hetbench::harness::store

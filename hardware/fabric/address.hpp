#pragma once

#include <array>
#include <cstring>
#include <string_view>
#include <type_traits>

#include <hetbench/fabric.hpp>

namespace hetbench::fabric {

/// An address is the back end's name followed by its own plain struct, so that one from another
/// back end is refused by name.
template <class T>
Address encode_address(std::string_view backend, const T& fields) {
  static_assert(std::has_unique_object_representations_v<T>, "padding would leak stack bytes");
  return Address(backend).append(":").append(reinterpret_cast<const char*>(&fields), sizeof fields);
}

template <class T>
T decode_address(std::string_view backend, const Address& address, std::string_view peer) {
  if (address.size() != backend.size() + 1 + sizeof(T) || !address.starts_with(backend)) {
    throw Error(
        "the address of {} is not one of the {} fabric; both ends need the same fabric "
        "and program version",
        peer, backend);
  }
  T fields;
  std::memcpy(&fields, &address[backend.size() + 1], sizeof fields);
  return fields;
}

}  // namespace hetbench::fabric

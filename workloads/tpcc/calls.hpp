#pragma once

#include <vector>

#include "workloads/tpcc/rows.hpp"

/// The inputs and outputs of the transactions.
namespace hetbench::tpcc {

/// Names a customer by number, or by last name if the number is 0.
struct CustomerChoice {
  Key district = 0;
  std::uint32_t number = 0;
  std::uint32_t last_name = 0;
};

inline constexpr std::uint32_t kUnknownItem = 0;

struct NewOrderInput {
  struct Line {
    std::uint32_t item : 28;
    std::uint32_t quantity : 4;
    WarehouseId supplier;
  };

  Key district = 0;
  std::uint64_t date = 0;
  std::uint32_t customer = 0;
  std::uint32_t count = 0;
  std::array<Line, kMaxLines> lines{};
};

struct NewOrderOutput {
  std::array<std::uint16_t, kMaxLines> prices{};
  std::uint16_t original = 0;  ///< A line's bit is set if its item and stock both say "ORIGINAL".
  std::uint32_t warehouse_tax = 0;
  std::uint32_t discount = 0;
  std::uint32_t order = 0;
  std::int64_t total = 0;
};

struct PaymentInput {
  CustomerChoice customer;
  Key district = 0;
  std::uint64_t date = 0;
  std::int64_t amount = 0;
};

struct PaymentOutput {
  std::uint64_t customer = 0;  ///< The prelude, kFindCustomer, leaves the customer's number here.
  std::int64_t balance = 0;
};

struct DeliveryInput {
  std::uint64_t date = 0;
  WarehouseId warehouse = 0;
  std::uint8_t carrier = 0;
};

struct DeliveryOutput {
  /// Each district has the number of its delivered order here, or 0 if it had no new order.
  std::array<std::uint32_t, kDistrictsInWarehouse> orders{};
};

struct OrderStatusOutput {
  std::int64_t balance = 0;
  std::uint64_t order = 0;
  std::uint64_t amount = 0;
  std::uint32_t carrier = 0;
  std::uint32_t lines = 0;
};

struct StockLevelInput {
  Key district = 0;
  std::uint32_t threshold = 0;
};

std::vector<txn::Procedure> procedures();

}  // namespace hetbench::tpcc

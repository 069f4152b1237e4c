#pragma once

#include <array>
#include <cstdint>

#include "workloads/tpcc/tpcc.hpp"
#include "workloads/txn/random.hpp"

/// The rows at their full width, and their keys. Money is in cents, and rates in ten-thousandths.
/// Numbers come before text, so that a reader of those alone touches one cache line.
namespace hetbench::tpcc {

using txn::Key;
template <std::size_t Length>
using Text = std::array<char, Length>;

enum Tables : txn::TableId {
  kWarehouses,
  kDistricts,
  kCustomers,
  kItems,
  kStocks,
  kHistories,
  kOrders,
  kNewOrders,
  kOrderLines,
  kCustomersByName,
  kOrdersByCustomer
};

inline constexpr std::uint32_t kDistrictsInWarehouse = 10;
inline constexpr std::size_t kMaxLines = 15;

/// The high bits are the node, and the low 12 are the warehouse's number on that node.
using WarehouseId = std::uint32_t;
inline constexpr int kWarehouseShift = 44;
inline constexpr int kDistrictShift = 40;

constexpr WarehouseId warehouse_on(std::size_t node, std::size_t number) {
  return static_cast<WarehouseId>(node * kMaxWarehousesOnNode + number);
}
constexpr Key warehouse_key(WarehouseId warehouse) { return Key{warehouse} << kWarehouseShift; }
/// Districts count from 0, and customers, items and orders from 1.
constexpr Key district_key(WarehouseId warehouse, std::uint32_t district) {
  return warehouse_key(warehouse) | Key{district} << kDistrictShift;
}
constexpr Key district_of(Key key) { return key >> kDistrictShift << kDistrictShift; }
constexpr Key last_key_of(Key district) { return district | ((Key{1} << kDistrictShift) - 1); }
constexpr Key stock_key(WarehouseId warehouse, std::uint32_t item) {
  return warehouse_key(warehouse) | item;
}
/// Each node has all items.
constexpr Key item_key(Key near, std::uint32_t item) {
  return txn::key_on(txn::node_of(near), item);
}
constexpr Key line_key(Key district, std::uint32_t order, std::uint32_t line) {
  return district | Key{order} << 4 | line;
}
/// A last name is one of a thousand, so its number stands for it. `place` orders namesakes by their
/// first names.
constexpr Key name_key(Key district, std::uint32_t last_name, std::uint64_t place) {
  return district | Key{last_name} << 16 | place;
}
inline constexpr std::uint32_t kLastOrder = (1U << 28) - 1;
/// A customer's latest order has the lowest key, so that a scan finds it first.
constexpr Key customer_order_key(Key district, std::uint32_t customer, std::uint32_t order) {
  return district | Key{customer} << 28 | (kLastOrder - order);
}

struct Address {
  Text<20> street_1, street_2, city;
  Text<2> state;
  Text<9> zip;
};

struct Warehouse {
  static constexpr txn::TableId kTable = kWarehouses;
  std::int64_t ytd;
  std::uint32_t tax;
  Text<10> name;
  Address address;
};

struct District {
  static constexpr txn::TableId kTable = kDistricts;
  std::int64_t ytd;
  std::uint32_t tax;
  std::uint32_t next_order;
  std::uint32_t next_history;  ///< TPC-C gives history rows no key, so this numbers them.
  Text<10> name;
  Address address;
};

struct CustomerHead {
  static constexpr txn::TableId kTable = kCustomers;
  std::int64_t balance;
  std::int64_t ytd_payment;
  std::uint32_t payments;
  std::uint32_t deliveries;
  std::uint16_t discount;
  Text<2> credit;
  Text<2> middle;
  Text<16> last, first;
};

struct Customer : CustomerHead {
  std::int64_t credit_limit;
  std::uint64_t since;
  Text<16> phone;
  Address address;
  Text<500> data;
};

struct Item {
  static constexpr txn::TableId kTable = kItems;
  std::uint32_t price;
  std::uint32_t image;
  Text<24> name;
  Text<50> data;
};

struct StockHead {
  static constexpr txn::TableId kTable = kStocks;
  std::uint32_t quantity;
  std::uint32_t ytd;
  std::uint32_t orders;
  std::uint32_t remote_orders;
};

struct Stock : StockHead {
  Text<50> data;
  std::array<Text<24>, kDistrictsInWarehouse> district_info;
};

struct History {
  static constexpr txn::TableId kTable = kHistories;
  Key customer;
  std::uint64_t date;
  std::int64_t amount;
  Text<24> data;
};

struct Order {
  static constexpr txn::TableId kTable = kOrders;
  std::uint64_t date;
  std::uint32_t customer;
  std::uint8_t carrier;  ///< This is 0 until the order is delivered.
  std::uint8_t lines;
  std::uint8_t all_local;
};

struct NewOrder {
  static constexpr txn::TableId kTable = kNewOrders;
  std::uint64_t order;
};

struct OrderLine {
  static constexpr txn::TableId kTable = kOrderLines;
  std::uint64_t delivered;  ///< This date is 0 until the line is delivered.
  std::uint32_t item;
  WarehouseId supplier;
  std::uint32_t quantity;
  std::uint32_t amount;
  Text<24> district_info;
};

struct CustomerByName {
  static constexpr txn::TableId kTable = kCustomersByName;
  std::uint64_t customer;
};

struct OrderByCustomer {
  static constexpr txn::TableId kTable = kOrdersByCustomer;
  std::uint64_t order;
};

/// This is TPC-C's NURand, counted from 0. The constant for last names differs between loading and
/// running, by an amount that TPC-C allows.
inline std::uint32_t non_uniform(txn::Random& random, std::uint32_t mask, std::uint32_t constant,
                                 std::uint32_t count) {
  return ((random.between(0, mask) |
           random.between(mask == 255 ? 0 : 1, mask == 255 ? count - 1 : count)) +
          constant) %
         count;
}

inline Text<16> last_name(std::uint32_t number) {
  constexpr std::array<std::string_view, 10> kSyllables = {
      "BAR", "OUGHT", "ABLE", "PRI", "PRES", "ESE", "ANTI", "CALLY", "ATION", "EING"};
  Text<16> name{};
  char* next = name.data();
  for (const std::uint32_t digit : {number / 100, number / 10 % 10, number % 10})
    next += kSyllables.at(digit).copy(next, 5);
  return name;
}

/// Returns how many last names occur. Every district has a customer with each of them.
inline std::uint32_t last_names_in_use(const Options& options) { return options.customers / 3; }
/// Returns the number of the first order that is loaded as undelivered.
inline std::uint32_t first_new_order(const Options& options) {
  return options.customers * 7 / 10 + 1;
}

}  // namespace hetbench::tpcc

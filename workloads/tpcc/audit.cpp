#include <map>

#include "workloads/tpcc/rows.hpp"

namespace hetbench::tpcc {
namespace {

/// Sums up a district's rows in the other tables.
struct DistrictTotals {
  struct PerOrder {
    std::uint32_t customer = 0;
    std::uint32_t lines_left = 0;
    bool has_carrier = false;
    bool is_new = false;
  };

  District row{};
  std::vector<PerOrder> orders{1};  ///< An order's number is its position.
  std::uint64_t order_rows = 0;
  std::uint64_t lines_promised = 0;
  std::uint64_t line_rows = 0;
  std::uint64_t new_orders = 0;
  std::uint64_t first_new = 0;
  std::uint64_t last_new = 0;
  std::int64_t paid = 0;
  std::uint64_t deliveries = 0;
  std::map<std::uint32_t, std::int64_t> delivered_to;
};

/// A condition that concerns one node adds 1 to its balance for each row that breaks it. A
/// condition that spans nodes adds each amount times a hash of its row's key, so that errors cannot
/// cancel.
class Auditor {
 public:
  Auditor(const Options& options, const txn::Inspector& inspect)
      : options_(options), inspect_(inspect) {}

  txn::Balances run() {
    each<District>([&](Key key, const District& row) { districts_[key].row = row; });
    read_orders();
    read_lines();
    each<History>([&](Key key, const History& row) {
      districts_[district_of(key)].paid += row.amount;
      by_customer_ += mix(row.customer) * row.amount;
    });
    each<Customer>([&](Key key, const Customer& row) {
      DistrictTotals& district = districts_[district_of(key)];
      const std::int64_t delivered =
          district.delivered_to[static_cast<std::uint32_t>(key - district_of(key))];
      district.deliveries += row.deliveries;
      by_customer_ += mix(key) * (row.balance - delivered);
      require("12: balance plus payments is what was delivered",
              row.balance + row.ytd_payment == delivered);
    });
    each<Stock>([&](Key key, const Stock& row) {
      by_stock_ += mix(key) * row.ytd;
      require("stock stays between 10 and 100", row.quantity >= 10 && row.quantity <= 100);
    });
    for (const auto& [key, district] : districts_) check_district(district);
    each<Warehouse>([&](Key key, const Warehouse& row) { check_warehouse(key, row); });
    balances_["10: balance is what was delivered less what was paid"] += by_customer_;
    balances_["the stock's total is what was ordered"] += by_stock_;
    return balances_;
  }

 private:
  template <class T, class Visitor>
  void each(const Visitor& visit) {
    inspect_(T::kTable, [&](const txn::Row& row) { visit(row.key, row.as<const T>()); });
  }
  void require(const char* condition, bool holds) {
    if (!holds) ++balances_[condition];
  }

  void read_orders() {
    each<Order>([&](Key key, const Order& row) {
      DistrictTotals& district = districts_[district_of(key)];
      district.orders.resize(key - district_of(key) + 1);
      district.orders.back() = {row.customer, row.lines, row.carrier != 0};
      ++district.order_rows;
      district.lines_promised += row.lines;
    });
    each<NewOrder>([&](Key key, const NewOrder& /*row*/) {
      DistrictTotals& district = districts_[district_of(key)];
      district.last_new = key - district_of(key);
      if (district.new_orders++ == 0) district.first_new = district.last_new;
      if (district.last_new < district.orders.size())
        district.orders[district.last_new].is_new = true;
    });
    std::uint64_t indexed = 0;
    each<OrderByCustomer>([&](Key key, const OrderByCustomer& row) {
      const auto& orders = districts_[district_of(key)].orders;
      indexed += row.order < orders.size() &&
                         key == customer_order_key(district_of(key), orders[row.order].customer,
                                                   static_cast<std::uint32_t>(row.order))
                     ? 1
                     : 0;
    });
    for (const auto& [key, district] : districts_) indexed -= district.order_rows;
    require("every order is under its customer", indexed == 0);
  }

  void read_lines() {
    each<OrderLine>([&](Key key, const OrderLine& row) {
      DistrictTotals& district = districts_[district_of(key)];
      ++district.line_rows;
      const std::size_t id = (key - district_of(key)) >> 4;
      DistrictTotals::PerOrder& order = district.orders[id < district.orders.size() ? id : 0];
      --order.lines_left;
      require("7: a line has a date exactly when its order has a carrier",
              (row.delivered != 0) == order.has_carrier);
      if (row.delivered != 0 && row.amount != 0)
        district.delivered_to[order.customer] += row.amount;
      if (id > options_.customers)
        by_stock_ -= mix(stock_key(row.supplier, row.item)) * row.quantity;
    });
  }

  void check_district(const DistrictTotals& district) {
    const std::uint64_t last = district.row.next_order - 1;
    require("2: the next order follows the last",
            last == district.orders.size() - 1 &&
                (district.new_orders == 0 || last == district.last_new));
    require("3: new orders are contiguous",
            district.new_orders == 0 ||
                district.last_new - district.first_new + 1 == district.new_orders);
    require("4: a district has its orders' lines", district.lines_promised == district.line_rows);
    for (const DistrictTotals::PerOrder& order : std::span(district.orders).subspan(1)) {
      require("5: an order is new exactly when it has no carrier",
              order.is_new != order.has_carrier);
      require("6: an order has its lines", order.lines_left == 0);
    }
    require("9: a district's payments are its history", district.row.ytd == district.paid);
    require("11: the orders that are not new were delivered",
            district.order_rows - district.new_orders ==
                first_new_order(options_) - 1 + district.deliveries);
    balances_["committed orders are there"] += last - options_.customers;
    balances_["committed payments are there"] += district.row.ytd - 1000LL * options_.customers;
    balances_["committed deliveries are there"] += district.deliveries;
  }

  void check_warehouse(Key key, const Warehouse& warehouse) {
    std::int64_t ytd = 0;
    std::int64_t paid = 0;
    for (Key number = 0; number < kDistrictsInWarehouse; ++number) {
      ytd += districts_[key | number << kDistrictShift].row.ytd;
      paid += districts_[key | number << kDistrictShift].paid;
    }
    require("1: a warehouse's payments are its districts'", warehouse.ytd == ytd);
    require("8: a warehouse's payments are its history", warehouse.ytd == paid);
  }

  const Options& options_;
  const txn::Inspector& inspect_;
  std::map<Key, DistrictTotals> districts_;
  std::uint64_t by_customer_ = 0;
  std::uint64_t by_stock_ = 0;
  txn::Balances balances_;
};

}  // namespace

txn::Balances Tpcc::audit(std::size_t /*node*/, const txn::Inspector& inspect) const {
  return Auditor(options_, inspect).run();
}

}  // namespace hetbench::tpcc

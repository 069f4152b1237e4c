#include <algorithm>
#include <numeric>

#include <hetbench/error.hpp>

#include "workloads/tpcc/calls.hpp"

namespace hetbench::tpcc {
namespace {

class Populator {
 public:
  Populator(const Options& options, const txn::Loader& add, std::uint64_t seed)
      : options_(options), add_(add), random_(seed) {}

  void add_items(std::size_t node) {
    for (std::uint32_t number = 1; number <= options_.items; ++number) {
      add(txn::key_on(node, number), Item{random_.between(100, 10'000), random_.between(1, 10'000),
                                          text<24>(14), maybe_original()});
    }
  }

  void add_warehouse(WarehouseId id) {
    const std::int64_t paid_in_district = 1000LL * options_.customers;
    add(warehouse_key(id), Warehouse{kDistrictsInWarehouse * paid_in_district,
                                     random_.between(0, 2000), text<10>(6), address()});
    for (std::uint32_t item = 1; item <= options_.items; ++item) {
      Stock stock{{random_.between(10, 100)}, maybe_original()};
      for (Text<24>& info : stock.district_info) info = text<24>(24);
      add(stock_key(id, item), stock);
    }
    for (std::uint32_t number = 0; number < kDistrictsInWarehouse; ++number) {
      const Key district = district_key(id, number);
      add(district, District{paid_in_district, random_.between(0, 2000), options_.customers + 1,
                             options_.customers + 1, text<10>(6), address()});
      for (std::uint32_t customer = 1; customer <= options_.customers; ++customer)
        add_customer(district, customer);
      add_orders(id, district);
    }
  }

 private:
  template <class T>
  void add(Key key, const T& row) {
    add_(T::kTable, key, &row);
  }

  /// Returns at least `shortest` random lower-case letters, padded with zeros.
  template <std::size_t Length>
  Text<Length> text(std::uint32_t shortest) {
    Text<Length> letters{};
    const std::size_t length = random_.between(shortest, Length);
    for (std::size_t i = 0, bits = 0; i < length; ++i, bits >>= 8) {
      if (i % 8 == 0) bits = random_.bits();
      letters[i] = static_cast<char>('a' + bits % 256 * 26 / 256);
    }
    return letters;
  }

  Address address() { return {text<20>(10), text<20>(10), text<20>(10), text<2>(2), text<9>(9)}; }

  Text<50> maybe_original() {
    Text<50> data = text<50>(26);
    if (random_.chance(0.1)) std::string_view("ORIGINAL").copy(data.data() + random_.below(19), 8);
    return data;
  }

  void add_customer(Key district, std::uint32_t number) {
    const std::uint32_t names = last_names_in_use(options_);
    const std::uint32_t name = number <= names ? number - 1 : non_uniform(random_, 255, 157, names);
    const Customer customer{{-1000,
                             1000,
                             1,
                             0,
                             static_cast<std::uint16_t>(random_.between(0, 5000)),
                             {random_.chance(0.1) ? 'B' : 'G', 'C'},
                             {'O', 'E'},
                             last_name(name),
                             text<16>(8)},
                            5'000'000,
                            1,
                            text<16>(16),
                            address(),
                            text<500>(300)};
    add(district | number, customer);
    add(district | number, History{district | number, 1, 1000, text<24>(12)});
    namesakes_.push_back({name, customer.first, number});
    if (number < options_.customers) return;
    std::ranges::sort(namesakes_);
    for (std::size_t place = 0; place < namesakes_.size(); ++place) {
      add(name_key(district, namesakes_[place].last, place),
          CustomerByName{namesakes_[place].number});
    }
    namesakes_.clear();
  }

  void add_orders(WarehouseId warehouse, Key district) {
    std::vector<std::uint32_t> customers(options_.customers);
    std::iota(customers.begin(), customers.end(), 1);
    for (std::uint32_t id = 1; id <= options_.customers; ++id) {
      std::swap(customers[id - 1], customers[random_.between(id, options_.customers) - 1]);
      const bool delivered = id < first_new_order(options_);
      const Order order{1, customers[id - 1],
                        static_cast<std::uint8_t>(delivered ? random_.between(1, 10) : 0),
                        static_cast<std::uint8_t>(random_.between(5, kMaxLines)), 1};
      add(district | id, order);
      add(customer_order_key(district, order.customer, id), OrderByCustomer{id});
      if (!delivered) add(district | id, NewOrder{id});
      for (std::uint32_t line = 0; line < order.lines; ++line) {
        add(line_key(district, id, line),
            OrderLine{delivered ? 1U : 0U, random_.between(1, options_.items), warehouse, 5,
                      delivered ? 0 : random_.between(1, 999'999), text<24>(24)});
      }
    }
  }

  struct Name {
    auto operator<=>(const Name&) const = default;
    std::uint32_t last;
    Text<16> first;
    std::uint32_t number;
  };

  const Options& options_;
  const txn::Loader& add_;
  txn::Random random_;
  std::vector<Name> namesakes_;
};

}  // namespace

Tpcc::Tpcc(const Options& options) : options_(options) {
  if (options.warehouses == 0 || options.warehouses > kMaxWarehousesOnNode) {
    throw InputError("a node has 1 to {} warehouses, not {}", kMaxWarehousesOnNode,
                     options.warehouses);
  }
  const std::size_t warehouses = options.warehouses;
  const std::size_t customers = warehouses * kDistrictsInWarehouse * options.customers;
  // Under half of the mix inserts into any one table.
  const std::size_t orders = customers + options.room / 2;
  const auto hashed = [&](const char* name, std::size_t row_size, std::size_t rows) {
    return txn::Table{name, txn::Table::Kind::kHashed, row_size, rows, warehouses, kWarehouseShift};
  };
  const auto ordered = [&](const char* name, std::size_t row_size, std::size_t rows) {
    return txn::Table{name,
                      txn::Table::Kind::kOrdered,
                      row_size,
                      rows,
                      warehouses << (kWarehouseShift - kDistrictShift),
                      kDistrictShift};
  };
  schema = {
      {hashed("warehouse", sizeof(Warehouse), warehouses),
       hashed("district", sizeof(District), warehouses * kDistrictsInWarehouse),
       hashed("customer", sizeof(Customer), customers), hashed("item", sizeof(Item), options.items),
       hashed("stock", sizeof(Stock), warehouses * options.items),
       ordered("history", sizeof(History), orders), ordered("order", sizeof(Order), orders),
       ordered("new_order", sizeof(NewOrder), orders),
       ordered("order_line", sizeof(OrderLine), orders * 21 / 2 + 1000),
       ordered("customer_by_name", sizeof(CustomerByName), customers),
       ordered("order_by_customer", sizeof(OrderByCustomer), orders)},
      procedures()};
  schema.tables[kItems].read_only = schema.tables[kCustomersByName].read_only = true;
}

void Tpcc::load(std::size_t node, const txn::Loader& add) const {
  Populator(options_, add, options_.seed).add_items(node);
  for (std::size_t number = 0; number < options_.warehouses; ++number) {
    Populator(options_, add, mix(options_.seed, warehouse_on(node, number)))
        .add_warehouse(warehouse_on(node, number));
  }
}

}  // namespace hetbench::tpcc

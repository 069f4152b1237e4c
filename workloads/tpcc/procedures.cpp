#include <fmt/format.h>

#include <algorithm>

#include "workloads/tpcc/calls.hpp"

namespace hetbench::tpcc {
namespace {

using txn::Call;
using txn::Row;
using txn::Transaction;
using txn::Verdict;
using Intent = Transaction::Intent;

WarehouseId warehouse_of(Key key) { return static_cast<WarehouseId>(key >> kWarehouseShift); }

bool is_original(const Text<50>& data) {
  return std::string_view(data.data(), data.size()).find("ORIGINAL") != std::string_view::npos;
}

/// Returns the customer's number, or 0 if there is none. Of namesakes, TPC-C takes the middle one.
std::uint32_t customer_of(Transaction& tx, const CustomerChoice& choice) {
  if (choice.number != 0) return choice.number;
  std::array<Row, 256> room;
  const std::span<Row> namesakes =
      tx.scan(kCustomersByName, name_key(choice.district, choice.last_name, 0),
              name_key(choice.district, choice.last_name + 1, 0) - 1, room, Intent::kRead);
  return namesakes.empty()
             ? 0
             : static_cast<std::uint32_t>(
                   namesakes[(namesakes.size() - 1) / 2].as<CustomerByName>().customer);
}

Verdict find_customer(Transaction& tx, Call& call) {
  const PaymentOutput found{customer_of(tx, call.input<CustomerChoice>())};
  call.set_output(found);
  return found.customer != 0 ? Verdict::kCommitted : Verdict::kMissing;
}

/// This is the first piece of new-order, which reads only columns that never change.
Verdict price_order(Transaction& tx, Call& call) {
  const auto in = call.input<NewOrderInput>();
  std::array<Key, kMaxLines> items{};
  std::array<Key, kMaxLines> stocks{};
  for (std::size_t i = 0; i < in.count; ++i) {
    items[i] = item_key(in.district, in.lines[i].item);
    stocks[i] = stock_key(in.lines[i].supplier, in.lines[i].item);
  }
  const Key customer_key = in.district | in.customer;
  tx.prefetch(kCustomers, {&customer_key, 1}, sizeof(CustomerHead));
  tx.prefetch(kItems, std::span(items).first(in.count), sizeof(Item));
  tx.prefetch(kStocks, std::span(stocks).first(in.count), sizeof(Stock));
  const Key latest_order = customer_order_key(in.district, in.customer, kLastOrder);
  tx.prefetch(kOrdersByCustomer, {&latest_order, 1}, 0);
  const auto* warehouse = tx.read<Warehouse>(warehouse_key(warehouse_of(in.district)));
  const auto* customer = tx.read<CustomerHead>(customer_key);
  if (warehouse == nullptr || customer == nullptr) return Verdict::kMissing;
  NewOrderOutput out{.warehouse_tax = warehouse->tax, .discount = customer->discount};
  for (std::size_t i = 0; i < in.count; ++i) {
    const auto* item = tx.read<Item>(items[i]);
    if (item == nullptr) continue;
    out.prices[i] = static_cast<std::uint16_t>(item->price);
    if (is_original(item->data)) out.original |= static_cast<std::uint16_t>(1U << i);
  }
  call.set_output(out);
  return Verdict::kCommitted;
}

void declare_stock(const Call& call, std::vector<txn::RemoteUse>& uses) {
  const auto in = call.input<NewOrderInput>();
  for (const NewOrderInput::Line& line : std::span(in.lines).first(in.count)) {
    // An order with an unknown item rolls back before it comes to the stock.
    if (line.supplier != warehouse_of(in.district) && line.item != kUnknownItem)
      uses.push_back({kStocks, stock_key(line.supplier, line.item), true});
  }
}

Verdict enter_order(Transaction& tx, Call& call) {
  const auto in = call.input<NewOrderInput>();
  auto out = call.output<NewOrderOutput>();
  const WarehouseId home = warehouse_of(in.district);
  auto* district = tx.modify<District>(in.district);
  if (district == nullptr) return Verdict::kMissing;
  if (district->next_order == kLastOrder) return Verdict::kFull;
  out.order = district->next_order++;
  const bool all_local =
      std::ranges::all_of(std::span(in.lines).first(in.count),
                          [home](const auto& line) { return line.supplier == home; });
  tx.insert<Order>(in.district | out.order) = {in.date, in.customer, 0,
                                               static_cast<std::uint8_t>(in.count),
                                               static_cast<std::uint8_t>(all_local)};
  tx.insert<NewOrder>(in.district | out.order) = {out.order};
  tx.insert<OrderByCustomer>(customer_order_key(in.district, in.customer, out.order)) = {out.order};

  for (std::uint32_t i = 0; i < in.count; ++i) {
    const NewOrderInput::Line line = in.lines[i];
    // The rollback comes this late since TPC-C wants the valid lines to be entered and undone.
    if (out.prices[i] == 0) return Verdict::kRolledBack;
    auto* stock = tx.modify<Stock>(stock_key(line.supplier, line.item));
    if (stock == nullptr) return Verdict::kMissing;
    stock->quantity += (stock->quantity >= line.quantity + 10U ? 0U : 91U) - line.quantity;
    stock->ytd += line.quantity;
    ++stock->orders;
    stock->remote_orders += line.supplier != home ? 1 : 0;
    if ((out.original >> i) % 2 != 0 && !is_original(stock->data))
      out.original ^= static_cast<std::uint16_t>(1U << i);
    const std::uint32_t amount = line.quantity * out.prices[i];
    tx.insert<OrderLine>(line_key(in.district, out.order, i)) = {
        0,
        line.item,
        line.supplier,
        line.quantity,
        amount,
        stock->district_info[(in.district >> kDistrictShift) % 16]};
    out.total += amount;
  }
  out.total = out.total * (10'000 - out.discount) * (10'000 + out.warehouse_tax + district->tax) /
              100'000'000;
  call.set_output(out);
  return Verdict::kCommitted;
}

Verdict credit_warehouse(Transaction& tx, Call& call) {
  const auto in = call.input<PaymentInput>();
  auto* warehouse = tx.modify<Warehouse>(warehouse_key(warehouse_of(in.district)));
  if (warehouse == nullptr) return Verdict::kMissing;
  warehouse->ytd += in.amount;

  return Verdict::kCommitted;
}

void declare_customer(const Call& call, std::vector<txn::RemoteUse>& uses) {
  const auto choice = call.input<CustomerChoice>();
  const std::uint64_t number =
      choice.number != 0 ? choice.number : call.output<PaymentOutput>().customer;
  if (number != 0) uses.push_back({kCustomers, choice.district | number, true});
}

Verdict debit_customer(Transaction& tx, Call& call) {
  const auto in = call.input<PaymentInput>();
  auto out = call.output<PaymentOutput>();
  if (out.customer == 0) out.customer = customer_of(tx, in.customer);
  const Key key = in.customer.district | out.customer;
  tx.prefetch(kCustomers, {&key, 1}, sizeof(Customer));
  const auto* warehouse = tx.read<Warehouse>(warehouse_key(warehouse_of(in.district)));
  auto* district = tx.modify<District>(in.district);
  auto* customer = tx.modify<Customer>(key);
  if (warehouse == nullptr || district == nullptr || customer == nullptr) return Verdict::kMissing;
  district->ytd += in.amount;
  out.balance = customer->balance -= in.amount;
  customer->ytd_payment += in.amount;
  ++customer->payments;
  if (customer->credit[0] == 'B') {
    Text<80> entry;
    const char* end = fmt::format_to(entry.data(), "{} {} {} {} ", out.customer,
                                     in.customer.district >> kDistrictShift,
                                     in.district >> kDistrictShift, in.amount);
    std::shift_right(customer->data.begin(), customer->data.end(), end - entry.data());
    std::copy(entry.cbegin(), end, customer->data.begin());
  }
  History& history = tx.insert<History>(in.district | district->next_history++);
  history = {key, in.date, in.amount};
  std::ranges::copy(
      district->name,
      std::ranges::fill_n(std::ranges::copy(warehouse->name, history.data.begin()).out, 4, ' '));
  call.set_output(out);
  // The name may have been looked up before this transaction.
  return in.customer.number != 0 || customer->last == last_name(in.customer.last_name)
             ? Verdict::kCommitted
             : Verdict::kMissing;
}

/// Each step is made for all districts before the next, so that their cache misses overlap.
Verdict deliver(Transaction& tx, Call& call) {
  const auto in = call.input<DeliveryInput>();
  DeliveryOutput out;
  std::array<Key, kDistrictsInWarehouse> orders{};
  std::array<Key, kDistrictsInWarehouse> lines{};
  std::array<Key, kDistrictsInWarehouse> customers{};
  std::array<std::int64_t, kDistrictsInWarehouse> amounts{};
  std::array<Row, kMaxLines> room;
  std::size_t count = 0;
  for (std::uint32_t number = 0; number < kDistrictsInWarehouse; ++number) {
    const Key district = district_key(in.warehouse, number);
    if (tx.scan(kNewOrders, district, last_key_of(district), std::span(room).first(1),
                Intent::kModify)
            .empty())
      continue;
    if (!tx.erase(kNewOrders, room[0].key)) return Verdict::kMissing;
    out.orders[number] = static_cast<std::uint32_t>(room[0].key - district);
    orders[count] = room[0].key;
    lines[count++] = line_key(district, out.orders[number], 0);
  }
  tx.prefetch(kOrders, std::span(orders).first(count), sizeof(Order));
  tx.prefetch(kOrderLines, std::span(lines).first(count), sizeof(OrderLine));
  for (std::size_t i = 0; i < count; ++i) {
    auto* order = tx.modify<Order>(orders[i]);
    if (order == nullptr) return Verdict::kMissing;
    order->carrier = in.carrier;
    customers[i] = district_of(orders[i]) | order->customer;
  }
  tx.prefetch(kCustomers, std::span(customers).first(count), sizeof(Customer));
  for (std::size_t i = 0; i < count; ++i) {
    for (const Row& row :
         tx.scan(kOrderLines, lines[i], lines[i] + kMaxLines, room, Intent::kModify)) {
      row.as<OrderLine>().delivered = in.date;
      amounts[i] += row.as<OrderLine>().amount;
    }
  }
  for (std::size_t i = 0; i < count; ++i) {
    auto* customer = tx.modify<Customer>(customers[i]);
    if (customer == nullptr) return Verdict::kMissing;
    customer->balance += amounts[i];
    ++customer->deliveries;
  }
  call.set_output(out);
  return Verdict::kCommitted;
}

Verdict order_status(Transaction& tx, Call& call) {
  const auto in = call.input<CustomerChoice>();
  const std::uint32_t number = customer_of(tx, in);
  const auto* customer = tx.read<CustomerHead>(in.district | number);
  std::array<Row, kMaxLines> room;
  if (customer == nullptr ||
      tx.scan(kOrdersByCustomer, customer_order_key(in.district, number, kLastOrder),
              customer_order_key(in.district, number, 0), std::span(room).first(1), Intent::kRead)
          .empty())
    return Verdict::kMissing;
  const auto id = static_cast<std::uint32_t>(room[0].as<OrderByCustomer>().order);
  const auto* order = tx.read<Order>(in.district | id);
  if (order == nullptr) return Verdict::kMissing;
  OrderStatusOutput out{.balance = customer->balance, .order = id, .carrier = order->carrier};
  for (const Row& row : tx.scan(kOrderLines, line_key(in.district, id, 0),
                                line_key(in.district, id, kMaxLines), room, Intent::kRead)) {
    out.amount += row.as<OrderLine>().amount;
    ++out.lines;
  }
  call.set_output(out);
  return out.lines == order->lines ? Verdict::kCommitted : Verdict::kMissing;
}

Verdict stock_level(Transaction& tx, Call& call) {
  constexpr std::uint32_t kRecentOrders = 20;
  const auto in = call.input<StockLevelInput>();
  const auto* district = tx.read<District>(in.district);
  if (district == nullptr) return Verdict::kMissing;
  std::array<Row, kRecentOrders * kMaxLines> room;
  const std::span<Row> lines =
      tx.scan(kOrderLines, line_key(in.district, district->next_order - kRecentOrders, 0),
              line_key(in.district, district->next_order, 0) - 1, room, Intent::kRead);
  std::array<Key, room.size()> stocks;
  for (std::size_t i = 0; i < lines.size(); ++i)
    stocks[i] = stock_key(warehouse_of(in.district), lines[i].as<OrderLine>().item);
  tx.prefetch(kStocks, std::span(stocks).first(lines.size()), sizeof(StockHead));
  std::size_t low = 0;
  for (std::size_t i = 0; i < lines.size(); ++i) {
    const auto* stock = tx.read<StockHead>(stocks[i]);
    if (stock == nullptr) return Verdict::kMissing;
    if (stock->quantity < in.threshold &&
        std::count(stocks.begin(), stocks.begin() + low, stocks[i]) == 0)
      stocks[low++] = stocks[i];
  }
  call.set_output(std::uint64_t{low});
  return Verdict::kCommitted;
}

// The lock sets. An ordered table is locked by district, so no key of an order need be predicted.

using Locks = std::vector<txn::Lock>;
constexpr txn::Lock::Extent kPartition = txn::Lock::Extent::kPartition;

void lock_new_order(Transaction& /*tx*/, const Call& call, Locks& locks) {
  const auto in = call.input<NewOrderInput>();
  locks.insert(locks.end(), {{kWarehouses, warehouse_key(warehouse_of(in.district))},
                             {kCustomers, in.district | in.customer}});
  for (const txn::TableId table : {kDistricts, kOrders, kNewOrders, kOrdersByCustomer, kOrderLines})
    locks.push_back({table, in.district, true});
  for (const NewOrderInput::Line& line : std::span(in.lines).first(in.count))
    locks.push_back({kStocks, stock_key(line.supplier, line.item), true});
}

/// A name is looked up in an index that never changes, so the answer cannot go stale.
void lock_payment(Transaction& tx, const Call& call, Locks& locks) {
  const auto in = call.input<PaymentInput>();
  const std::uint64_t found = call.output<PaymentOutput>().customer;
  const Key customer = in.customer.district | (found != 0 ? found : customer_of(tx, in.customer));
  locks.insert(locks.end(), {{kWarehouses, warehouse_key(warehouse_of(in.district)), true},
                             {kDistricts, in.district, true},
                             {kCustomers, customer, true},
                             {kHistories, in.district, true}});
}

/// Reconnaissance could find the ten customers, but would be wrong whenever an earlier delivery is
/// still waiting. So it locks all of the warehouse's.
void lock_delivery(Transaction& /*tx*/, const Call& call, Locks& locks) {
  const WarehouseId warehouse = call.input<DeliveryInput>().warehouse;
  locks.push_back({kCustomers, warehouse_key(warehouse), true, kPartition});
  for (std::uint32_t number = 0; number < kDistrictsInWarehouse; ++number) {
    for (const txn::TableId table : {kNewOrders, kOrders, kOrderLines})
      locks.push_back({table, district_key(warehouse, number), true});
  }
}

void lock_order_status(Transaction& tx, const Call& call, Locks& locks) {
  const auto in = call.input<CustomerChoice>();
  locks.push_back({kCustomers, in.district | customer_of(tx, in)});
  for (const txn::TableId table : {kOrdersByCustomer, kOrders, kOrderLines})
    locks.push_back({table, in.district});
}

/// Any new-order of the district that is still waiting changes which items it reads. So it locks
/// all of the warehouse's stock.
void lock_stock_level(Transaction& /*tx*/, const Call& call, Locks& locks) {
  const Key district = call.input<StockLevelInput>().district;
  locks.insert(locks.end(), {{kDistricts, district},
                             {kOrderLines, district},
                             {kStocks, warehouse_key(warehouse_of(district)), false, kPartition}});
}

void lock_nothing(Transaction& /*tx*/, const Call& /*call*/, Locks& /*locks*/) {}

}  // namespace

// Order-status and stock-level tie a new order's rows together, and two deliveries tie the
// districts together, so no finer chopping than this one is legal.
std::vector<txn::Procedure> procedures() {
  using enum txn::Use::Mode;
  return {
      {.name = "new_order",
       .pieces = {{price_order, nullptr, {{"constants", kRead}}},
                  {.run = enter_order,
                   .declare = declare_stock,
                   .uses = {{"next order", kWrite}, {"stock", kWrite}, {"orders", kWrite}},
                   .may_roll_back = true}},
       .declare_locks = lock_new_order},
      {.name = "payment",
       .pieces = {{debit_customer,
                   declare_customer,
                   {{"constants", kRead},
                    {"district ytd", kAdd},
                    {"balance", kWrite},
                    {"history", kWrite}}},
                  {credit_warehouse, nullptr, {{"warehouse ytd", kAdd}}}},
       .declare_locks = lock_payment},
      {.name = "delivery",
       .pieces = {{deliver, nullptr, {{"orders", kWrite}, {"balance", kWrite}}}},
       .declare_locks = lock_delivery},
      {.name = "order_status",
       .pieces = {{order_status, nullptr, {{"orders", kRead}, {"balance", kRead}}}},
       .read_only = true,
       .declare_locks = lock_order_status},
      {.name = "stock_level",
       .pieces = {{stock_level,
                   nullptr,
                   {{"next order", kRead}, {"orders", kRead}, {"stock", kRead}}}},
       .read_only = true,
       .declare_locks = lock_stock_level},
      {.name = "find_customer",
       .pieces = {{find_customer, nullptr, {{"constants", kRead}}}},
       .read_only = true,
       .declare_locks = lock_nothing},
  };
}

}  // namespace hetbench::tpcc

#include "controller/colocation/model/reservations.h"

#include <bitset>

#include "controller/colocation/model/classes.h"
#include "controller/colocation/model/schema.h"
#include "kube/quantity.h"

namespace ebb::colocation {
namespace {

constexpr size_t kMaxCpus = 8192;  // the kernel's own limit

// Counts the CPUs in a set such as "0-3,8".
Result<int64_t> countCpus(std::string_view set) {
  std::bitset<kMaxCpus> cpus;
  for (const std::string_view range : split(set, ", ")) {
    const size_t dash = range.find('-');
    const auto first = parseInteger<size_t>(range.substr(0, dash));
    const auto last = dash == std::string_view::npos ? first : parseInteger<size_t>(range.substr(dash + 1));
    if (!first || !last || *first > *last || *last >= kMaxCpus)
      return fail(Fault::Invalid, "reservedCPUs must be a set such as 0-3,8, below {}, not \"{}\"", kMaxCpus,
                  truncated(set, 60));
    cpus |= ~std::bitset<kMaxCpus>() >> (kMaxCpus - 1 - (*last - *first)) << *first;
  }
  return static_cast<int64_t>(cpus.count());
}

schema::Field resourceList() {
  return schema::field("resources", schema::Type::Quantity, schema::Count::Map);
}

Result<Amount> readReservation(std::string_view text) {
  const json::Document document =
      EBB_TRY(schema::readStrictly(text, {resourceList(), schema::field("reservedCPUs", schema::Type::Name)}))
          .document;
  Amount reserved = Amount::of(kube::parseResources(document["resources"]));
  if (document["reservedCPUs"]) reserved.cpu = 1000 * EBB_TRY(countCpus(document["reservedCPUs"].text()));
  return reserved;
}

Result<Amount> readAllocations(std::string_view text) {
  const schema::Fields allocation{resourceList(), schema::field("priority", schema::Type::Text)};
  const json::Document document =
      EBB_TRY(schema::readStrictly(text, {schema::object("allocations", allocation, schema::Count::List)}))
          .document;
  Amount total;
  for (const json::View entry : document["allocations"].items()) {
    if (priorityNamed(entry["priority"].text()) == Priority::Batch)
      total += Amount::of(kube::parseResources(entry["resources"]), kBatchCpu, kBatchMemory);
  }
  return total;
}

Result<Amount> fromAnnotation(const kube::Node& node, const char* name,
                              Result<Amount> (*read)(std::string_view)) {
  const std::string text = valueOf(node.annotations, name);
  if (text.empty()) return Amount();
  Result<Amount> amount = read(text);
  if (!amount) return fail(Fault::Invalid, "annotation {} is ignored: {}", name, amount.error().message);
  return amount;
}

}  // namespace

Result<Amount> annotatedReservation(const kube::Node& node) {
  return fromAnnotation(node, "node.koordinator.sh/reservation", readReservation);
}

Result<Amount> thirdPartyBatch(const kube::Node& node) {
  return fromAnnotation(node, "node.koordinator.sh/thirdPartyAllocations", readAllocations);
}

}  // namespace ebb::colocation

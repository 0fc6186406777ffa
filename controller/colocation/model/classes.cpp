#include "controller/colocation/model/classes.h"

#include <array>

namespace ebb::colocation {
namespace {

struct Band {
  Priority priority;
  std::string_view name;
  int32_t thousands;  // spec.priority divided by 1000
};

constexpr std::array<Band, 4> kBands{{{Priority::Prod, "koord-prod", 9},
                                      {Priority::Mid, "koord-mid", 7},
                                      {Priority::Batch, "koord-batch", 5},
                                      {Priority::Free, "koord-free", 3}}};

Priority declaredPriority(const Pod& pod) {
  if (const auto label = pod.meta.labels.find("koordinator.sh/priority-class")) return priorityNamed(*label);
  for (const Band& band : kBands) {
    if (pod.priority.value_or(0) / 1000 == band.thousands) return band.priority;
  }
  return Priority::None;
}

}  // namespace

std::string_view priorityName(Priority priority) {
  for (const Band& band : kBands) {
    if (band.priority == priority) return band.name;
  }
  return "";
}

Priority priorityNamed(std::string_view name) {
  for (const Band& band : kBands) {
    if (band.name == name) return band.priority;
  }
  return Priority::None;
}

Qos qosOf(const Pod& pod) {
  if (const auto labelled = enumNamed<Qos>(pod.meta.labels["koordinator.sh/qosClass"])) return *labelled;
  if (pod.qos == QosClass::Guaranteed) return Qos::LSR;
  return pod.qos == QosClass::Burstable ? Qos::LS : Qos::BE;
}

Priority priorityOf(const Pod& pod) {
  if (const Priority declared = declaredPriority(pod); declared != Priority::None) return declared;
  return qosOf(pod) == Qos::BE ? Priority::Batch : Priority::Prod;
}

}  // namespace ebb::colocation

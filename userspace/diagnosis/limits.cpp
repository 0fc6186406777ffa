#include "diagnosis/limits.h"

#include "base/text.h"

namespace ebb::teardown {
namespace {

struct Cutter {
  bool hasCut = false;

  void text(std::string& value, size_t longest) {
    if (value.size() <= longest) return;
    value = truncated(value, longest);
    hasCut = true;
  }

  void list(auto& items) {
    if (items.size() <= kMostPerRecord) return;
    items.erase(std::next(items.begin(), kMostPerRecord), items.end());
    hasCut = true;
  }
};

// Resources without a domain in their name are Kubernetes' own, and what a quota most likely counts.
void cutRequests(Resources& requests, Cutter& cut) {
  if (requests.size() <= kMostPerRecord) return;
  size_t excess = requests.size() - kMostPerRecord;
  std::erase_if(requests, [&](const auto& request) {
    const bool spare = excess > 0 && request.first.find('/') != std::string::npos;
    excess -= static_cast<size_t>(spare);
    return spare;
  });
  cut.hasCut = true;
  cut.list(requests);
}

}  // namespace

void cutToLimits(PodTeardown& record) {
  Cutter cut;
  cutRequests(record.spec.requests, cut);
  cut.list(record.spec.quotaLabels);
  // Nothing validates an owner reference.
  if (auto& workload = record.spec.workload) {
    cut.text(workload->kind, kLongestName);
    cut.text(workload->name, kLongestName);
  }
  cut.list(record.status.containers);
  cut.list(record.status.causes);
  record.status.truncated |= cut.hasCut;
}

}  // namespace ebb::teardown

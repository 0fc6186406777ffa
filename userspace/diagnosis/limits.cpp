#include "diagnosis/limits.h"

#include "base/encode.h"

namespace ebb::diagnosis {
namespace {

struct Truncator {
  bool hasCut = false;

  void text(std::string& value, size_t longest) {
    if (value.size() <= longest) return;
    value = truncated(value, longest);
    hasCut = true;
  }

  void list(auto& items) {
    if (items.size() <= kMaxPerRecord) return;
    items.erase(std::next(items.begin(), kMaxPerRecord), items.end());
    hasCut = true;
  }
};

// Drops resources with a domain in their name first. The others are built in, so a quota more likely counts
// them.
void cutRequests(Resources& requests, Truncator& cut) {
  if (requests.size() <= kMaxPerRecord) return;
  size_t excess = requests.size() - kMaxPerRecord;
  std::erase_if(requests, [&](const auto& request) {
    const bool spare = excess > 0 && request.first.find('/') != std::string::npos;
    excess -= static_cast<size_t>(spare);
    return spare;
  });
  cut.hasCut = true;
  cut.list(requests);
}

// Go writes each of these three characters as an escape of six bytes.
size_t sizeInGoJson(const auto& finding) {
  json::Writer out;
  json::write(out, finding);
  const std::string text = out.take();
  const auto escaped = std::ranges::count_if(text, [](char c) { return c == '<' || c == '>' || c == '&'; });
  return text.size() + 5 * static_cast<size_t>(escaped);
}

}  // namespace

Facts withinLimits(Facts facts) {
  for (auto& [key, name] : facts.names) name = truncated(name, kMaxFact);
  return facts;
}

void cutToLimits(PodTeardown& record) {
  Truncator cut;
  cutRequests(record.spec.requests, cut);
  cut.list(record.spec.quotaLabels);
  // The API server does not limit the length of the names in an owner reference.
  if (auto& workload = record.spec.workload) {
    cut.text(workload->kind, kMaxName);
    cut.text(workload->name, kMaxName);
  }
  cut.list(record.status.containers);
  cut.list(record.status.causes);
  cut.list(record.status.harms);
  record.status.truncated |= cut.hasCut;
}

void cutToLimits(Cause& cause) {
  Truncator cut;
  for (std::string* text : {&cause.detail, &cause.fix, &cause.culprit}) cut.text(*text, kMaxText);
  if (!cause.waitingOn) return;
  cut.text(cause.waitingOn->process, kMaxName);
  cut.text(cause.waitingOn->detail, kMaxText);
}

void cutToLimits(Harm& harm) {
  for (std::string* text : {&harm.detail, &harm.fix}) *text = truncated(*text, kMaxText);
}

size_t storedSizeOf(const Cause& cause) { return sizeInGoJson(cause); }
size_t storedSizeOf(const Harm& harm) { return sizeInGoJson(harm); }

}  // namespace ebb::diagnosis

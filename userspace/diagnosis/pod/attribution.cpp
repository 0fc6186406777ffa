#include "diagnosis/pod/attribution.h"

namespace ebb::diagnosis {

std::vector<Attribution> whileDetected(const StopMilestones& stop, const Detector& detect) {
  std::vector<Attribution> found;
  const Inspection* previous = nullptr;
  for (const Inspection& inspection : stop.inspections) {
    const bool isLast = &inspection == &stop.inspections.back();
    const BootTime from = previous != nullptr ? previous->at : stop.start;
    auto cause = detect({inspection, std::exchange(previous, &inspection),
                         isLast ? nullptr : std::next(&inspection), isLast && !stop.complete});
    if (!cause) continue;
    const bool continues = !found.empty() && found.back().to == from &&
                           found.back().cause->code == cause->code &&
                           found.back().cause->culprit == cause->culprit;
    if (!continues) found.push_back({.from = from});
    found.back().to = isLast ? stop.end : inspection.at;
    found.back().cause = std::move(cause);
  }
  return found;
}

}  // namespace ebb::diagnosis

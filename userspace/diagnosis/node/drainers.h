// Decides from the table of drainers which one is at work on a Node, and which pods have opted out.
#pragma once

#include "ebb/api/drainers.h"
#include "ebb/api/node.h"
#include "ebb/api/records.h"

namespace ebb::diagnosis {

// These return kKubectl if no other row fits. A spot node is owned by the drainer of its upgrades.
const Drainer& drainerOwning(const Node& node);
const Drainer& drainerAtWork(const Node& node);
const Drainer& preemptionOf(const Node& node);

// Returns the taint with which a drainer has marked the node, or "Cordon". Returns empty text for a node that
// is neither marked nor cordoned.
std::string cordonOf(const Node& node);

bool hasMark(const Node& node, const Mark& mark);

// Returns DisruptionOptOut if the pod keeps this drainer from evicting it now. `claim` may be null.
std::optional<Cause> optOutOf(const Pod& pod, const Drainer& drainer, const NodeClaim* claim, WallTime now);
// Returns until when the pod's own mark protects it, which may be WallTime::max().
std::optional<WallTime> protectedUntil(const Pod& pod, const Drainer& drainer);

// Returns DisruptionOptOut if the pod keeps this drainer from choosing its node.
std::optional<Cause> choicePreventedBy(const Pod& pod, const Drainer& drainer, bool hasBudget, WallTime now);

}  // namespace ebb::diagnosis

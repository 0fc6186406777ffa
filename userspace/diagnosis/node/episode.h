// Computes a node's teardown from its last record and the current state of the cluster. This code does no
// I/O.
#pragma once

#include "diagnosis/node/facts.h"

namespace ebb::diagnosis {

struct Episode {
  NodeTeardown record;
  BootTime start;  // on this process's clock
};

// Returns the node's current episode: `latest` brought up to date, a new episode, or nothing.
std::optional<Episode> advance(std::optional<Episode> latest, const NodeFacts& facts);

// Marks the critical path and fills in the causes, from the phases and the pods' own records.
void explain(NodeTeardown::Status& status, const NodeFacts& facts, BootTime start);

// Returns whether something delays an open episode now. A pod that was deleted by hand from a cordoned node
// opens an episode too, but its causes delay nothing after the pod is gone.
bool isOverdue(const NodeTeardown::Status& status);

}  // namespace ebb::diagnosis

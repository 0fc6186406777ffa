// Decides whether a record has settled: it is complete, and none of its facts is still to come. Only then is
// it exported, and only then can it expire. This code does no I/O.
//
// The writer of a record marks in it what is still to come. It removes the mark in the write that adds the
// fact, or when it gives up. So no reader needs a clock, and every leader comes to the same result. A new
// late fact is one such mark, and one condition in `isSettled`. A drain then waits for it too.
#pragma once

#include "diagnosis/node/episode.h"
#include "ebb/api/restart.h"

namespace ebb::diagnosis {

// This leaves time to find that an agent is absent, and to write the record in its place.
inline constexpr Duration kAwaitRecordFor = 2 * kAgentAbsentAfter;

bool isSettled(const PodTeardown& record);
bool isSettled(const NodeTeardown& record);
inline bool isSettled(const ContainerRestart& record) { return record.status.complete(); }

// Brings the episode's causes and harms up to date, and stops waiting for each pod whose record has settled
// or will not come.
void joinPodRecords(Episode& episode, const NodeFacts& facts);

}  // namespace ebb::diagnosis

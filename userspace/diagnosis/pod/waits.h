// Decides what a slow process waits for, from the inspections of its threads, children, sockets and CPU use.
#pragma once

#include <set>

#include "diagnosis/pod/kernel_causes.h"

namespace ebb::diagnosis {

struct WaitQuery {
  uint32_t pid = 0;
  BootTime since;  // the stop signal, or the start of the hook
  // Holds the processes to which the signal was passed on. It is absent if some of those events were lost.
  std::optional<std::set<uint32_t>> signalled;
  std::map<uint32_t, Duration> listenersClosed;  // by port, counted from the start of the teardown
  bool isHook = false;
  bool open = false;  // the wait has not ended
  bool endedByItself = false;
  const Inspection* first = nullptr;  // `mainWait` sets this
};

// Returns the wait that took most of the inspected time. Returns nothing if, for most of that time, the
// evidence fits no kind of wait or fits two.
std::optional<WaitingOn> mainWait(Inspections inspections, WaitQuery query);

// Describes the file system on which a thread waits, if its call shows one.
std::optional<WaitingOn> fileWait(const Thread& thread, bool open);

}  // namespace ebb::diagnosis

#include "diagnosis/pod/kernel_causes.h"

#include <algorithm>
#include <csignal>

#include "diagnosis/findings/findings.h"
#include "diagnosis/pod/waits.h"

namespace ebb::diagnosis {
namespace {

// Tries the last two pairs of inspections, because the fault may have ended before the last inspection.
template <class Found>
Found inLastPairs(Inspections inspections, const auto& find) {
  for (size_t back = 1; back <= 2 && back < inspections.size(); ++back) {
    if (Found found =
            find(inspections[inspections.size() - back - 1], inspections[inspections.size() - back]))
      return found;
  }
  return {};
}

bool isIn(const Thread& thread, const std::string& container) {
  return container.empty() || thread.container == container;
}

bool waitsForItsNamespace(const Thread& thread) {
  return thread.role == Role::Init && thread.exiting &&
         std::ranges::any_of(thread.stack, [](const std::string& frame) {
           return frame.starts_with("zap_pid_ns_processes");
         });
}

// Returns the first thread for which `test(earlier state, later state)` holds in a pair of inspections.
const Thread* findLasting(Inspections inspections, const std::string& container, const auto& test) {
  return inLastPairs<const Thread*>(
      inspections, [&](const Inspection& before, const Inspection& after) -> const Thread* {
        for (const Thread& thread : after.threads) {
          const Thread* earlier = threadNumbered(before.threads, thread.tid);
          if (earlier != nullptr && isIn(thread, container) && test(*earlier, thread)) return &thread;
        }
        return nullptr;
      });
}

bool staysFrozen(Inspections inspections, const std::string& container) {
  const auto frozen = [&](const Inspection& inspection) {
    return container.empty() ? !inspection.frozen.empty()
                             : std::ranges::count(inspection.frozen, container) > 0;
  };
  return inLastPairs<bool>(inspections, [&](const Inspection& before, const Inspection& after) {
    return frozen(before) && frozen(after);
  });
}

// Finds a thread that has `signal` pending or is exiting, but did not run between two inspections.
const Thread* stuckThread(Inspections inspections, const std::string& container, uint32_t signal) {
  return findLasting(inspections, container, [&](const Thread& before, const Thread& now) {
    const bool asleep =
        now.state == ThreadState::Uninterruptible || (now.state == ThreadState::Sleeping && now.exiting);
    const bool exitingOrSignalled = now.exiting || hasSignal(now.pending & ~now.blocked, signal);
    return asleep && exitingOrSignalled && !waitsForItsNamespace(now) && before.switches == now.switches &&
           before.stack == now.stack;
  });
}

// An exiting init kills the other processes of its container, so their exits continue its own.
bool hadBegunExit(const Inspection& inspection, const Thread& thread) {
  return std::ranges::any_of(inspection.threads, [&](const Thread& earlier) {
    const bool itsInit = earlier.role == Role::Init && earlier.container == thread.container;
    return earlier.exiting && earlier.state != ThreadState::Zombie && (earlier.tid == thread.tid || itsInit);
  });
}

// An inspection can catch any process in its exit, so the exit must have begun by the first inspection.
const Thread* busyExiting(Inspections inspections, const std::string& container) {
  const auto find = [&](const Inspection& /*before*/, const Inspection& after) -> const Thread* {
    for (const Thread& thread : after.threads) {
      const bool busy = thread.exiting && thread.state == ThreadState::Running;
      if (busy && isIn(thread, container) && hadBegunExit(inspections.front(), thread)) return &thread;
    }
    return nullptr;
  };
  return inspections.size() == 1 ? find(inspections[0], inspections[0])
                                 : inLastPairs<const Thread*>(inspections, find);
}

// Finds an unreaped task for which the exiting init of its PID namespace is waiting.
const Thread* unreapedTask(Inspections inspections, const std::string& container) {
  const Thread* init = findLasting(inspections, container, [](const Thread& before, const Thread& now) {
    return waitsForItsNamespace(before) && waitsForItsNamespace(now);
  });
  if (init == nullptr) return nullptr;
  return inLastPairs<const Thread*>(
      inspections, [&](const Inspection& before, const Inspection& after) -> const Thread* {
        for (const Thread& task : after.unreaped) {
          if (task.pidNamespace == init->pidNamespace && threadNumbered(before.unreaped, task.tid) != nullptr)
            return &task;
        }
        return nullptr;
      });
}

}  // namespace

std::optional<Cause> kernelCause(Inspections inspections, const std::string& container, uint32_t signal) {
  if (staysFrozen(inspections, container)) return causeOf(Code::Frozen, Basis::Observed);
  if (const Thread* thread = stuckThread(inspections, container, signal)) {
    const bool killed = thread->exiting || hasSignal(thread->pending, SIGKILL);
    // Skip the innermost frames, which belong to the scheduler.
    const auto frame = std::ranges::find_if(
        thread->stack, [](const std::string& name) { return name.find("schedule") == std::string::npos; });
    const std::string where = frame == thread->stack.end() ? "the kernel" : *frame;
    Cause cause = causeOf(
        Code::BlockedInKernel, killed ? Basis::Observed : Basis::Inferred,
        {.process = thread->process, .tid = thread->tid, .signal = signalName(killed ? SIGKILL : signal)},
        where);
    cause.stack = thread->stack;
    cause.waitingOn = fileWait(*thread, /*open=*/true);
    return cause;
  }
  if (const Thread* task = unreapedTask(inspections, container)) {
    return causeOf(Code::PidNamespaceHeld, Basis::Observed, {.process = task->parent, .child = task->process},
                   task->parent.comm);
  }
  if (const Thread* thread = busyExiting(inspections, container))
    return causeOf(Code::SlowExit, Basis::Observed, {.process = thread->process});
  return std::nullopt;
}

bool explainsWaitFor(const Cause& cause, Inspections inspections, uint32_t pid) {
  if (cause.code != Code::SlowExit) return true;
  const Thread* first = threadNumbered(inspections.front().threads, pid);
  return first != nullptr && first->exiting;
}

const Thread* threadNumbered(const std::vector<Thread>& threads, uint32_t tid) {
  const auto found = std::ranges::find(threads, tid, &Thread::tid);
  return found == threads.end() ? nullptr : &*found;
}

const Thread* lastSeen(Inspections inspections, uint32_t pid) {
  for (auto inspection = inspections.rbegin(); inspection != inspections.rend(); ++inspection) {
    if (const Thread* thread = threadNumbered(inspection->threads, pid)) return thread;
  }
  return nullptr;
}

}  // namespace ebb::diagnosis

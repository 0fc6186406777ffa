#include "diagnosis/pod/kernel_causes.h"

#include <algorithm>
#include <csignal>

#include "diagnosis/causes.h"

namespace ebb::diagnosis {
namespace {

// The last look may have fallen between the fault's end and the phase's, so the pair before counts too.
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

const Thread* threadNumbered(const std::vector<Thread>& threads, uint32_t tid) {
  const auto found = std::ranges::find(threads, tid, &Thread::tid);
  return found == threads.end() ? nullptr : &*found;
}

bool waitsForItsNamespace(const Thread& thread) {
  return thread.role == Role::Init && thread.exiting &&
         std::ranges::any_of(thread.stack, [](const std::string& frame) {
           return frame.starts_with("zap_pid_ns_processes");
         });
}

// The first thread of the later look for which `test(earlier self, self)` holds.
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

// A thread that has not run from one look to the next, though it has `signal` pending or is exiting.
const Thread* stuckThread(Inspections inspections, const std::string& container, uint32_t signal) {
  return findLasting(inspections, container, [&](const Thread& before, const Thread& now) {
    const bool asleep =
        now.state == ThreadState::Uninterruptible || (now.state == ThreadState::Sleeping && now.exiting);
    const bool wanted = now.exiting || hasSignal(now.pending & ~now.blocked, signal);
    return asleep && wanted && !waitsForItsNamespace(now) && before.switches == now.switches &&
           before.stack == now.stack;
  });
}

// One look is enough here: an exit that is on a CPU is advancing.
const Thread* busyExiting(Inspections inspections, const std::string& container) {
  for (size_t back = 1; back <= 2 && back <= inspections.size(); ++back) {
    for (const Thread& thread : inspections[inspections.size() - back].threads) {
      if (isIn(thread, container) && thread.exiting && thread.state == ThreadState::Running) return &thread;
    }
  }
  return nullptr;
}

// A task that keeps an exiting init waiting in its PID namespace.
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
  if (staysFrozen(inspections, container))
    return causeOf(Code::Frozen, Basis::Observed,
                   "Its cgroup is frozen, so nothing in it can act on a signal.");
  if (const Thread* thread = stuckThread(inspections, container, signal)) {
    const bool killed = thread->exiting || hasSignal(thread->pending, SIGKILL);
    // The first frames are the scheduler's own.
    const auto frame = std::ranges::find_if(
        thread->stack, [](const std::string& name) { return name.find("schedule") == std::string::npos; });
    const std::string where = frame == thread->stack.end() ? "the kernel" : *frame;
    Cause cause =
        causeOf(Code::BlockedInKernel, killed ? Basis::Observed : Basis::Inferred,
                fmt::format("Thread {} of {} is stuck in {}, where {} cannot reach it.", thread->tid,
                            named(thread->process), where, signalName(killed ? SIGKILL : signal)),
                where);
    cause.stack = thread->stack;
    return cause;
  }
  if (const Thread* task = unreapedTask(inspections, container)) {
    return causeOf(
        Code::PidNamespaceHeld, Basis::Observed,
        fmt::format("Its init cannot finish exiting until {} is reaped by its parent outside the pod, {}.",
                    named(task->process), named(task->parent)),
        task->parent.comm);
  }
  if (const Thread* thread = busyExiting(inspections, container)) {
    return causeOf(
        Code::SlowExit, Basis::Observed,
        fmt::format("{} is exiting, and the kernel is still freeing what it held.", named(thread->process)));
  }
  return std::nullopt;
}

const Thread* lastSeen(Inspections inspections, uint32_t pid) {
  for (auto inspection = inspections.rbegin(); inspection != inspections.rend(); ++inspection) {
    if (const Thread* thread = threadNumbered(inspection->threads, pid)) return thread;
  }
  return nullptr;
}

}  // namespace ebb::diagnosis

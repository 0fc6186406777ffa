#include "diagnosis/pod/waits.h"

#include <algorithm>

#include "diagnosis/causes.h"
#include "diagnosis/limits.h"
#include "diagnosis/pod/wrappers.h"

namespace ebb::diagnosis {
namespace {

constexpr int kMaxChain = 8;
constexpr double kBusyCores = 0.3;
// A peer that answers within this time is working.
constexpr Duration kAnswerTime = 500ms;
// A server may send a last message on each connection when its shutdown begins.
constexpr Duration kFarewellTime = 500ms;

using Waits = std::vector<std::optional<WaitingOn>>;

WaitingOn waitOf(WaitKind kind, const Process& process, std::string_view what) {
  return {kind, process.comm, truncated(fmt::format("{} {}", named(process), what), kMaxText)};
}

// An empty item stands for evidence that may be a wait of any kind.
std::optional<WaitingOn> ifAllAgree(const Waits& waits) {
  const auto agrees = [&](const auto& wait) { return wait && wait->kind == waits.front()->kind; };
  return !waits.empty() && std::ranges::all_of(waits, agrees) ? waits.front() : std::nullopt;
}

// Decides what one process waits for in one inspection.
class ProcessWait {
 public:
  ProcessWait(const Inspection& now, const Inspection* before, const WaitQuery& query, const Thread& leader,
              const ProcessResources& resources)
      : now_(now), before_(before), query_(query), leader_(leader), resources_(resources) {
    for (const Thread& thread : now.threads) {
      if (thread.process.pid == leader.tid) threads_.push_back(&thread);
    }
  }

  // Returns the wait that the process's CPU use or system calls show directly.
  [[nodiscard]] Waits direct() const {
    Waits waits;
    if (auto cpu = cpuWait()) waits.push_back(std::move(cpu));
    for (const Thread* thread : threads_) {
      if (auto file = fileWait(*thread, query_.open)) waits.push_back(std::move(file));
      // An older thread that reads a socket may be a background consumer.
      if (thread->call.socket && (thread == &leader_ || isNew(*thread)))
        waits.push_back(socketWait(*thread->call.socket));
    }
    return waits;
  }

  // nginx stops its workers through a socket, so only their closed listeners show that they are stopping.
  [[nodiscard]] bool isStopping(const Thread& child) const {
    if (query_.isHook || (query_.signalled && query_.signalled->contains(child.tid))) return true;
    if (isShell(leader_.process) && isNew(child)) return true;
    return child.resources && !isNew(child) &&
           std::ranges::any_of(child.resources->sockets, [&](const Sockets& sockets) {
             return sockets.kind == SocketKind::Inbound && !listensOn(sockets.port);
           });
  }

  // Event loops sleep in the same calls whatever they wait for, so they are judged by what they have open.
  [[nodiscard]] std::optional<WaitingOn> indirect(const std::vector<const Thread*>& children) const {
    const CallKind call = leader_.call.kind;
    if (isOneOf(call, {CallKind::Child, CallKind::Pipe})) return childWait(children);
    if (call == CallKind::Sleep && sleptThroughout()) return timerWait();
    if (!isOneOf(call, {CallKind::Event, CallKind::Poll, CallKind::Sleep}) || resources_.truncated)
      return std::nullopt;
    Waits waits = socketWaits();
    if (!children.empty()) {
      waits.push_back(childWait(children));
      // A child that was there before may be a helper for which nothing waits.
      const bool awaited = std::ranges::any_of(children, [&](const Thread* child) { return isNew(*child); });
      if (!awaited && hasTimer() && !isWrapper(leader_.process)) waits.emplace_back();
    }
    if (!waits.empty()) return ifAllAgree(waits);
    // A server that ignores the signal and keeps listening also has timers.
    const bool serves = std::ranges::count(resources_.sockets, SocketKind::Listening, &Sockets::kind) > 0;
    const bool sleeps = call == CallKind::Sleep || (hasTimer() && (!serves || query_.endedByItself));
    return sleeps ? std::optional(timerWait()) : std::nullopt;
  }

 private:
  [[nodiscard]] const char* tense(const char* present, const char* past) const {
    return query_.open ? present : past;
  }
  [[nodiscard]] const char* waits() const { return tense("waits", "waited"); }
  [[nodiscard]] bool isNew(const Thread& thread) const { return thread.createdAt >= query_.since; }

  [[nodiscard]] const Thread* earlier(const Thread& thread) const {
    return before_ == nullptr ? nullptr : threadNumbered(before_->threads, thread.tid);
  }

  [[nodiscard]] bool sleptThroughout() const {
    const Thread* before = earlier(leader_);
    return before != nullptr && before->switches == leader_.switches;
  }

  // Runtimes keep timers of their own in other threads.
  [[nodiscard]] bool hasTimer() const {
    return std::ranges::any_of(threads_, [&](const Thread* thread) {
      return thread->call.timed &&
             (thread == &leader_ || isNew(*thread) || thread->call.kind == CallKind::Poll);
    });
  }

  // The listener may belong to another process of the pod, such as the parent of a worker.
  [[nodiscard]] bool listensOn(uint32_t port) const {
    return std::ranges::any_of(now_.threads, [&](const Thread& thread) {
      return thread.resources && std::ranges::any_of(thread.resources->sockets, [&](const Sockets& sockets) {
               return sockets.kind == SocketKind::Listening && sockets.port == port;
             });
    });
  }

  [[nodiscard]] std::optional<WaitingOn> throttledWait() const {
    for (const CpuLimit& limit : now_.cpuLimits) {
      const auto before = std::ranges::find(before_->cpuLimits, limit.container, &CpuLimit::container);
      if (before == before_->cpuLimits.end() ||
          (!limit.container.empty() && limit.container != leader_.container))
        continue;
      const auto grown = [&](int64_t CpuLimit::*counter) {
        return static_cast<double>(limit.*counter) - static_cast<double>((*before).*counter);
      };
      if (2 * grown(&CpuLimit::throttledPeriods) <= grown(&CpuLimit::periods)) continue;
      return waitOf(WaitKind::CpuLimit, leader_.process,
                    fmt::format("{} throttled by the CPU limit of {}m for {:.0f}% of the time.",
                                tense("is", "was"), limit.millicores,
                                100 * std::clamp(grown(&CpuLimit::throttledNs) / elapsedNs(), 0.0, 1.0)));
    }
    return std::nullopt;
  }

  [[nodiscard]] double elapsedNs() const { return static_cast<double>((now_.at - before_->at).count()); }

  [[nodiscard]] std::optional<WaitingOn> cpuWait() const {
    const Thread* before = earlier(leader_);
    if (before == nullptr || !before->resources) return std::nullopt;
    const auto runs = [](const Thread* thread) {
      return thread != nullptr && thread->state == ThreadState::Running;
    };
    if (auto throttled = std::ranges::any_of(threads_, runs) ? throttledWait() : std::nullopt)
      return throttled;
    const double cores =
        (static_cast<double>(resources_.cpuNs) - static_cast<double>(before->resources->cpuNs)) / elapsedNs();
    // On a busy node, a thread that never sleeps can get a small share of a core.
    const bool neverSlept =
        std::ranges::any_of(threads_, [&](const Thread* t) { return runs(t) && runs(earlier(*t)); });
    if (cores < (neverSlept ? kBusyCores / 10 : kBusyCores)) return std::nullopt;
    return waitOf(WaitKind::Cpu, leader_.process,
                  fmt::format("{} computing on {:.1f} cores.", tense("is", "was"), std::max(cores, 0.1)));
  }

  [[nodiscard]] std::optional<WaitingOn> socketWait(const Sockets& sockets) const {
    if (isOneOf(sockets.kind, {SocketKind::None, SocketKind::Listening})) return std::nullopt;
    if (sockets.kind != SocketKind::Inbound) {
      return waitOf(
          WaitKind::Peer, leader_.process,
          fmt::format("{} {} {}:{}.", waits(),
                      sockets.kind == SocketKind::Connecting ? "to connect to" : "for an answer from",
                      sockets.address, sockets.port));
    }
    const auto group = std::ranges::find_if(resources_.sockets, [&](const Sockets& other) {
      return other.kind == SocketKind::Inbound && other.port == sockets.port;
    });
    const Sockets& all = group == resources_.sockets.end() ? sockets : *group;
    const bool idle = all.activeAt < query_.since + kFarewellTime;
    WaitingOn wait =
        waitOf(WaitKind::Connections, leader_.process,
               fmt::format("{}{} for {} on port {}{}", closedListener(all.port), waits(),
                           counted(all.count, "connection"), all.port, idle ? "" : ", still in use."));
    if (idle) wait.setIdle(toMillis(now_.at - all.activeAt));
    return wait;
  }

  [[nodiscard]] std::string closedListener(uint32_t port) const {
    if (listensOn(port)) return "";
    const auto closed = query_.listenersClosed.find(port);
    return fmt::format("closed its listener{} and ",
                       closed == query_.listenersClosed.end() ? "" : " at " + formatDuration(closed->second));
  }

  [[nodiscard]] Waits socketWaits() const {
    Waits waits;
    bool drains = false;
    bool serves = false;
    for (const Sockets& sockets : resources_.sockets) {
      const bool inbound = sockets.kind == SocketKind::Inbound;
      const bool draining = inbound && !listensOn(sockets.port);
      const bool unanswered =
          sockets.kind == SocketKind::Unanswered && now_.at - sockets.activeAt >= kAnswerTime;
      if (draining || unanswered || sockets.kind == SocketKind::Connecting)
        waits.push_back(socketWait(sockets));
      drains |= draining;
      serves |= inbound && !draining;
    }
    // A server that still listens may or may not be waiting for its clients.
    if (serves && !drains) waits.emplace_back();
    return waits;
  }

  [[nodiscard]] std::optional<WaitingOn> childWait(const std::vector<const Thread*>& children) const {
    if (children.empty() || !query_.signalled) return std::nullopt;
    const Thread& child = **std::ranges::max_element(children, {}, &Thread::createdAt);
    return waitOf(WaitKind::Child, leader_.process,
                  fmt::format("{} for its child {}, which {}.", waits(), named(child.process),
                              isNew(child) ? "it started after the signal, and which never got it"
                                           : "never got the signal"));
  }

  [[nodiscard]] WaitingOn timerWait() const {
    return waitOf(WaitKind::Timer, leader_.process,
                  leader_.call.kind == CallKind::Sleep ? tense("sleeps.", "slept.")
                                                       : fmt::format("{} for a timer.", waits()));
  }

  const Inspection& now_;
  const Inspection* before_;
  const WaitQuery& query_;
  const Thread& leader_;
  const ProcessResources& resources_;
  std::vector<const Thread*> threads_;
};

// NOLINTNEXTLINE(misc-no-recursion): `depth` limits it.
std::optional<WaitingOn> waitAt(const Inspection& now, const Inspection* before, const WaitQuery& query,
                                const Thread& leader, int depth) {
  if (!leader.resources || depth == kMaxChain) return std::nullopt;
  const ProcessWait process(now, before, query, leader, *leader.resources);
  Waits waits = process.direct();
  if (!waits.empty()) return ifAllAgree(waits);
  const auto children = childrenOf(now, leader.tid);
  for (const Thread* child : children) {
    if (process.isStopping(*child)) waits.push_back(waitAt(now, before, query, *child, depth + 1));
  }
  return waits.empty() ? process.indirect(children) : ifAllAgree(waits);
}

}  // namespace

std::optional<WaitingOn> mainWait(Inspections inspections, const WaitQuery& query) {
  struct Total {
    Duration time{};
    std::optional<WaitingOn> latest;
  };
  std::map<std::string, Total> byKind;
  for (size_t i = 0; i < inspections.size(); ++i) {
    const Thread* leader = threadNumbered(inspections[i].threads, query.pid);
    if (leader == nullptr) continue;
    const Inspection* before = i == 0 ? nullptr : &inspections[i - 1];
    auto wait = waitAt(inspections[i], before, query, *leader, 0);
    Total& total = byKind[wait ? nameOf(wait->kind) : ""];
    // The first inspection shows no CPU use, so it decides only if there is no other.
    total.time += before == nullptr ? Duration() : inspections[i].at - before->at;
    total.latest = std::move(wait);
  }
  if (byKind.empty()) return std::nullopt;
  return std::ranges::max_element(byKind, {}, [](const auto& entry) { return entry.second.time; })
      ->second.latest;
}

std::optional<WaitingOn> fileWait(const Thread& thread, bool open) {
  static const FileInUse kNoFile;
  const FileInUse& file = thread.call.file ? *thread.call.file : kNoFile;
  if (!isOneOf(thread.call.kind, {CallKind::File, CallKind::Sync}) && file.type.empty()) return std::nullopt;
  std::string what =
      file.type.empty() ? "a file system" : fmt::format("the {} mount {}", file.type, file.mountPoint);
  if (thread.call.kind == CallKind::Sync) {
    what = "a sync of " + what;
  } else if (!file.path.empty()) {
    what = fmt::format("{} on {}", file.path, what);
  }
  if (file.server) what += ", which is served by " + named(*file.server);
  return waitOf(WaitKind::Filesystem, thread.process,
                fmt::format("{} for {}.", open ? "waits" : "waited", what));
}

void setWait(Cause& cause, std::optional<WaitingOn> wait) {
  if (wait) cause.fix = rowOf(kWaits, wait->kind).fix;
  cause.waitingOn = std::move(wait);
}

}  // namespace ebb::diagnosis

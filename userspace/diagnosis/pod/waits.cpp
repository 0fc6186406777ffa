#include "diagnosis/pod/waits.h"

#include <algorithm>
#include <bit>
#include <cmath>

#include "diagnosis/findings/findings.h"
#include "diagnosis/findings/servers.h"
#include "diagnosis/pod/socket_waits.h"
#include "diagnosis/pod/wrappers.h"

namespace ebb::diagnosis {
namespace {

constexpr int kMaxChain = 8;
constexpr double kBusyCores = 0.3;
constexpr double kStarvedCores = 0.2;
constexpr double kHousekeepingCores = 0.1;
constexpr double kIdleCores = 0.02;
constexpr int64_t kSameTimeoutMs = 50;
// Go's runtime catches nearly every signal, and parks its idle threads on futexes.
constexpr int kSignalsOfGo = 48;

// Says what shows a wait, weakest first.
enum class Strength : uint8_t {
  Stillness,  // it does nothing, and only its time-out or its lock says why
  Open,       // it has that socket or child; an event loop's call does not say what it waits for
  MainCall,   // the call of its main thread
  Child,      // the wait of a child that is stopping too
  Clients,    // it is answering a request, or its children hold connections
  Activity,   // its use of CPU, or a call on one file or socket
};

struct WaitEvidence {
  Strength strength;
  std::optional<WaitingOn> wait;  // absent if the evidence fits a wait of any kind
};

// Only the strongest evidence counts, and all of that must be of one kind.
std::optional<WaitingOn> choose(const std::vector<WaitEvidence>& all) {
  if (all.empty()) return std::nullopt;
  const WaitEvidence& best = *std::ranges::max_element(all, {}, &WaitEvidence::strength);
  const bool agree =
      best.wait && std::ranges::all_of(all, [&](const WaitEvidence& each) {
        return each.strength < best.strength || (each.wait && each.wait->kind == best.wait->kind);
      });
  return agree ? best.wait : std::nullopt;
}

std::optional<WaitingOn> waitAt(const Inspection& now, const Inspection* before, const WaitQuery& query,
                                const Thread& leader, int depth);

// Collects the evidence of what one process waits for in one inspection.
class ProcessWait {
 public:
  ProcessWait(const Inspection& now, const Inspection* before, const WaitQuery& query, const Thread& leader,
              const ProcessResources& resources)
      : now_(now),
        before_(before),
        query_(query),
        leader_(leader),
        resources_(resources),
        children_(childrenOf(now, leader.tid)),
        sockets_(now, query) {
    std::erase_if(children_, [](const Thread* child) { return isHarmlessHelper(child->process); });
    for (const Thread& thread : now.threads) {
      if (thread.process.pid == leader.tid) threads_.push_back(&thread);
    }
  }

  // NOLINTNEXTLINE(misc-no-recursion): `depth` limits it.
  std::vector<WaitEvidence> detect(int depth) && {
    detectCpuUse();
    detectCalls();
    for (const Thread* child : children_) {
      if (isStopping(*child)) add(Strength::Child, waitAt(now_, before_, query_, *child, depth + 1));
    }
    detectMainCall();
    detectOpenSockets();
    detectChildren();
    detectStillness();
    return std::move(evidence_);
  }

 private:
  void add(Strength strength, std::optional<WaitingOn> wait) {
    evidence_.push_back({strength, std::move(wait)});
  }

  void detectCpuUse() {
    const Thread* before = earlier(leader_);
    if (before == nullptr || !before->resources) return;
    const auto runs = [](const Thread* thread) {
      return thread != nullptr && thread->state == ThreadState::Running;
    };
    if (auto throttled = std::ranges::any_of(threads_, runs) ? throttledWait() : std::nullopt)
      return add(Strength::Activity, std::move(throttled));
    const double cores = coresUsed().value_or(0);
    const bool neverSlept =
        std::ranges::any_of(threads_, [&](const Thread* t) { return runs(t) && runs(earlier(*t)); });
    if (cores >= (neverSlept ? kStarvedCores : kBusyCores)) {
      add(Strength::Activity, wait(WaitKind::Cpu, {.percent = std::llround(100 * cores)}));
    } else if (neverSlept) {
      add(Strength::Activity, wait(WaitKind::NodeCpu, {.percent = std::llround(100 * cores)}));
    }
  }

  void detectCalls() {
    for (const Thread* thread : threads_) {
      if (auto file = fileWait(*thread, query_.open)) add(Strength::Activity, std::move(file));
      // An older thread that reads a socket may be a background consumer.
      if (thread->call.socket && (thread == &leader_ || isNew(*thread)))
        add(Strength::Activity, sockets_.waitOn(leader_, *thread->call.socket));
    }
  }

  void detectMainCall() {
    const CallKind call = leader_.call.kind;
    if (isOneOf(call, {CallKind::Child, CallKind::Pipe})) {
      add(Strength::MainCall, childWait());
    } else if (call == CallKind::Sleep && sleptThroughout(leader_)) {
      add(Strength::MainCall, timerWait());
    } else if (!isOneOf(call, {CallKind::Event, CallKind::Poll, CallKind::Sleep})) {
      add(Strength::MainCall, std::nullopt);
    }
  }

  void detectOpenSockets() {
    for (const Sockets& sockets : resources_.sockets) {
      if (!sockets_.isAwaited(sockets)) continue;
      auto found = sockets_.waitOn(leader_, sockets);
      const bool answers = found && found->kind == WaitKind::Requests;
      add(answers ? Strength::Clients : Strength::Open, std::move(found));
    }
    if (auto held = isWrapper(leader_.process) ? std::nullopt : sockets_.waitOnChildren(leader_, children_))
      add(Strength::Clients, std::move(held));
    if (resources_.truncated) add(Strength::Open, std::nullopt);
  }

  void detectChildren() {
    if (children_.empty()) return;
    add(Strength::Open, childWait());
    // A child that was there before may be a helper for which nothing waits.
    const bool awaited = std::ranges::any_of(children_, [&](const Thread* child) { return isNew(*child); });
    if (!awaited && hasTimer() && !isWrapper(leader_.process)) add(Strength::Open, std::nullopt);
  }

  void detectStillness() {
    if (timerExplainsWait()) return add(Strength::Stillness, timerWait());
    const auto isStill = [&](const Thread* thread) {
      return thread->state == ThreadState::Sleeping &&
             isOneOf(thread->call.kind, {CallKind::Event, CallKind::Poll}) &&
             (!setsTimer(*thread) || (thread->call.kind == CallKind::Poll && sleptThroughout(*thread)));
    };
    if (coresUsed().value_or(1) > kIdleCores) return;
    const Thread& stopping = stoppingThread();
    const Facts open = SocketWaits::whatIsOpen(resources_);
    if (stopping.call.lock && !hasTimer() && std::popcount(leader_.caught) < kSignalsOfGo) {
      add(Strength::Stillness, wait(WaitKind::Lock, {.tid = stopping.tid}));
    } else if (std::ranges::all_of(threads_, isStill) && sleptThroughout(leader_) && !query_.endedByItself &&
               (!hasTimer() || ((open.ports || open.count) && !resources_.holdsMessage))) {
      add(Strength::Stillness, wait(WaitKind::Idle, open));
    }
  }

  // Most event loops have timers for their housekeeping. One explains a wait only if the wait ended with it,
  // or if it was set as the wait began: its time-out is then still a round number, and has not passed since.
  [[nodiscard]] bool timerExplainsWait() const {
    if (leader_.call.kind == CallKind::Sleep && (query_.isHook || query_.endedByItself)) return true;
    if (query_.endedByItself && wokeForHousekeeping()) return true;
    const bool serves = std::ranges::count(resources_.sockets, SocketKind::Listening, &Sockets::kind) > 0;
    return std::ranges::any_of(threads_, [&](const Thread* thread) {
      if (!setsTimer(*thread) || !sleptThroughout(*thread)) return false;
      const Thread* first = threadNumbered(query_.first->threads, thread->tid);
      const auto& millis = thread->call.timeoutMs;
      const bool isOwn = millis ? (*millis + 10) % 500 <= 11 : !serves || isNew(*thread);
      return query_.endedByItself || (isOwn && (first == nullptr || first->switches == thread->switches));
    });
  }

  // With no socket, a loop that woke briefly did so for another timer, such as its garbage collector's. One
  // that goes back to sleep for the same time may be polling a peer.
  [[nodiscard]] bool wokeForHousekeeping() const {
    const Thread* before = earlier(leader_);
    if (before == nullptr || !before->call.timeoutMs || !leader_.call.timeoutMs) return false;
    const bool polls = std::abs(*before->call.timeoutMs - *leader_.call.timeoutMs) <= kSameTimeoutMs;
    return leader_.call.kind == CallKind::Poll && !polls && resources_.sockets.empty() &&
           coresUsed().value_or(1) < kHousekeepingCores;
  }

  // Java runs its shutdown in new threads, the last of which does the work.
  [[nodiscard]] const Thread& stoppingThread() const {
    const Thread* newest = *std::ranges::max_element(threads_, {}, &Thread::createdAt);
    return isNew(*newest) ? *newest : leader_;
  }

  [[nodiscard]] std::optional<double> coresUsed() const {
    const Thread* before = earlier(leader_);
    if (before == nullptr || !before->resources) return std::nullopt;
    return (static_cast<double>(resources_.cpuNs) - static_cast<double>(before->resources->cpuNs)) /
           elapsedNs();
  }

  [[nodiscard]] WaitingOn wait(WaitKind kind, Facts facts) const {
    facts.process = leader_.process;
    facts.current = query_.open;
    return waitOf(kind, std::move(facts));
  }

  [[nodiscard]] bool isNew(const Thread& thread) const { return thread.createdAt >= query_.since; }

  // nginx stops its workers through a socket, so only their closed listeners show that they are stopping.
  [[nodiscard]] bool isStopping(const Thread& child) const {
    if (query_.isHook || (query_.signalled && query_.signalled->contains(child.tid))) return true;
    if (isShell(leader_.process) && isNew(child)) return true;
    return child.resources && !isNew(child) &&
           std::ranges::any_of(child.resources->sockets, [&](const Sockets& sockets) {
             return sockets.kind == SocketKind::Inbound && !sockets_.listensOn(sockets.port);
           });
  }

  [[nodiscard]] const Thread* earlier(const Thread& thread) const {
    return before_ == nullptr ? nullptr : threadNumbered(before_->threads, thread.tid);
  }

  [[nodiscard]] bool sleptThroughout(const Thread& thread) const {
    const Thread* before = earlier(thread);
    return before != nullptr && before->switches == thread.switches;
  }

  // Runtimes keep timers of their own in other threads.
  [[nodiscard]] bool setsTimer(const Thread& thread) const {
    return (thread.call.timed || thread.call.kind == CallKind::Sleep) &&
           (&thread == &leader_ || isNew(thread) || thread.call.kind == CallKind::Poll);
  }

  [[nodiscard]] bool hasTimer() const {
    return std::ranges::any_of(threads_, [&](const Thread* thread) { return setsTimer(*thread); });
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
      const double share = std::clamp(grown(&CpuLimit::throttledNs) / elapsedNs(), 0.0, 1.0);
      return wait(WaitKind::CpuLimit, {.limit = limit.millicores, .percent = std::llround(100 * share)});
    }
    return std::nullopt;
  }

  [[nodiscard]] double elapsedNs() const { return static_cast<double>((now_.at - before_->at).count()); }

  [[nodiscard]] std::optional<WaitingOn> childWait() const {
    if (children_.empty() || !query_.signalled) return std::nullopt;
    const Thread& child = **std::ranges::max_element(children_, {}, &Thread::createdAt);
    Facts facts{.child = child.process};
    if (isNew(child)) facts.reason = Reason::NewChild;
    return wait(WaitKind::Child, facts);
  }

  [[nodiscard]] WaitingOn timerWait() const {
    return wait(WaitKind::Timer, leader_.call.kind == CallKind::Sleep ? Facts{Reason::Sleep} : Facts());
  }

  const Inspection& now_;
  const Inspection* before_;
  const WaitQuery& query_;
  const Thread& leader_;
  const ProcessResources& resources_;
  std::vector<const Thread*> children_;
  SocketWaits sockets_;
  std::vector<const Thread*> threads_;
  std::vector<WaitEvidence> evidence_;
};

// NOLINTNEXTLINE(misc-no-recursion): `depth` limits it.
std::optional<WaitingOn> waitAt(const Inspection& now, const Inspection* before, const WaitQuery& query,
                                const Thread& leader, int depth) {
  if (!leader.resources || depth == kMaxChain) return std::nullopt;
  return choose(ProcessWait(now, before, query, leader, *leader.resources).detect(depth));
}

}  // namespace

std::optional<WaitingOn> mainWait(Inspections inspections, WaitQuery query) {
  query.first = inspections.data();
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
  const FileInUse file = thread.call.file.value_or(FileInUse());
  if (!isOneOf(thread.call.kind, {CallKind::File, CallKind::Sync}) && file.type.empty()) return std::nullopt;
  Facts facts{.process = thread.process,
              .peer = file.server,
              .names = {{"path", file.path}, {"mountPoint", file.mountPoint}, {"type", file.type}},
              .current = open};
  if (thread.call.kind == CallKind::Sync) facts.reason = Reason::Sync;
  return waitOf(WaitKind::Filesystem, facts);
}

}  // namespace ebb::diagnosis

#include "diagnosis/restart/probe_waits.h"

#include <algorithm>

#include "diagnosis/pod/waits.h"
#include "diagnosis/pod/wrappers.h"

namespace ebb::diagnosis {
namespace {

// These can delay an answer, and the first says most. The other waits describe a shutdown.
constexpr std::array kWaitsOfServers{WaitKind::CpuLimit,   WaitKind::NodeCpu, WaitKind::Cpu,
                                     WaitKind::Filesystem, WaitKind::Peer,    WaitKind::Lock,
                                     WaitKind::Requests,   WaitKind::Timer};

bool hasSocketOn(const Thread& leader, uint32_t port) {
  return leader.resources && std::ranges::any_of(leader.resources->sockets, [&](const Sockets& sockets) {
           return sockets.port == port && isOneOf(sockets.kind, {SocketKind::Listening, SocketKind::Inbound});
         });
}

ptrdiff_t placeOf(const std::optional<WaitingOn>& wait) {
  const auto isIt = [&](WaitKind kind) { return wait && wait->kind == kind; };
  return std::ranges::find_if(kWaitsOfServers, isIt) - kWaitsOfServers.begin();
}

}  // namespace

std::optional<WaitingOn> waitBehindProbe(Inspections inspections, const std::string& container,
                                         uint32_t port) {
  if (inspections.size() < 2) return std::nullopt;
  const std::vector<Thread>& threads = inspections.back().threads;
  const bool isOpen =
      std::ranges::any_of(threads, [&](const Thread& each) { return hasSocketOn(each, port); });
  std::optional<WaitingOn> best;
  for (const Thread& thread : threads) {
    if (thread.container != container || !thread.leads() ||
        (isOpen ? !hasSocketOn(thread, port) : isWrapper(thread.process)))
      continue;
    auto wait = mainWait(inspections, {.pid = thread.tid, .since = inspections.back().at});
    // A parent sleeps between its looks at its workers.
    if (wait && wait->kind == WaitKind::Timer && !childrenOf(inspections.back(), thread.tid).empty())
      continue;
    if (placeOf(wait) < placeOf(best)) best = std::move(wait);
  }
  return best;
}

std::map<uint32_t, uint64_t> listenersIn(Inspections inspections) {
  std::map<uint32_t, uint64_t> listeners;
  for (const Inspection& inspection : inspections) {
    for (const Thread& thread : inspection.threads) {
      for (const Sockets& sockets : thread.resources ? thread.resources->sockets : std::vector<Sockets>()) {
        if (sockets.kind == SocketKind::Listening && sockets.port != 0)
          listeners[sockets.port] = std::max(listeners[sockets.port], sockets.unanswered);
      }
    }
  }
  return listeners;
}

}  // namespace ebb::diagnosis

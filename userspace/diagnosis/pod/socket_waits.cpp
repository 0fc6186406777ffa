#include "diagnosis/pod/socket_waits.h"

#include <algorithm>

#include "diagnosis/findings/findings.h"

namespace ebb::diagnosis {
namespace {

// A peer that answers within this time is working.
constexpr Duration kAnswerTime = 500ms;
// A server may send a last message on each connection when its shutdown begins.
constexpr Duration kFarewellTime = 500ms;

const Sockets* inboundOf(const Thread& leader, std::optional<uint32_t> port) {
  if (!leader.resources) return nullptr;
  const auto found = std::ranges::find_if(leader.resources->sockets, [&](const Sockets& each) {
    return each.kind == SocketKind::Inbound && (port ? each.port == *port : each.port != 0);
  });
  return found == leader.resources->sockets.end() ? nullptr : &*found;
}

}  // namespace

bool SocketWaits::listensOn(uint32_t port) const {
  return std::ranges::any_of(now_.threads, [&](const Thread& thread) {
    return thread.resources && std::ranges::any_of(thread.resources->sockets, [&](const Sockets& sockets) {
             return sockets.kind == SocketKind::Listening && sockets.port == port;
           });
  });
}

// A server that still listens may have ignored its signal, unless it only finishes what came before that.
bool SocketWaits::isAwaited(const Sockets& sockets) const {
  const bool hasLasted = now_.at - sockets.activeAt >= kAnswerTime;
  if (sockets.kind == SocketKind::Inbound)
    return !listensOn(sockets.port) ||
           (sockets.unanswered > 0 && sockets.activeAt < query_.since + kFarewellTime && !query_.isHook);
  return sockets.kind == SocketKind::Connecting || (sockets.kind == SocketKind::Unanswered && hasLasted);
}

std::optional<WaitingOn> SocketWaits::waitOn(const Thread& leader, const Sockets& sockets) const {
  if (isOneOf(sockets.kind, {SocketKind::None, SocketKind::Listening, SocketKind::Datagram}))
    return std::nullopt;
  if (sockets.kind == SocketKind::Inbound) {
    const Sockets* all = inboundOf(leader, sockets.port);
    return waitOnClients(leader, all == nullptr ? sockets : *all,
                         listensOn(sockets.port) ? std::nullopt : std::optional(Reason::ListenerClosed));
  }
  Facts facts{.process = leader.process,
              .ports = std::vector{sockets.port},
              .names = {{"address", sockets.address}},
              .current = query_.open};
  if (sockets.kind == SocketKind::Connecting) facts.reason = Reason::Connecting;
  return waitOf(WaitKind::Peer, facts);
}

std::optional<WaitingOn> SocketWaits::waitOnChildren(const Thread& parent,
                                                     const std::vector<const Thread*>& children) const {
  std::optional<Sockets> all;
  for (const Thread* child : children) {
    const Sockets* own = inboundOf(*child, all ? std::optional(all->port) : std::nullopt);
    if (own == nullptr || child->process.comm != parent.process.comm) continue;
    if (!all) all = Sockets{.kind = SocketKind::Inbound, .port = own->port};
    all->count += own->count;
    all->unanswered += own->unanswered;
    all->activeAt = std::max(all->activeAt, own->activeAt);
  }
  // Children that keep answering new requests show only that the server still serves.
  if (!all || (listensOn(all->port) && all->activeAt >= query_.since + kFarewellTime)) return std::nullopt;
  return waitOnClients(parent, *all, listensOn(all->port) ? Reason::HeldByChildren : Reason::ListenerClosed);
}

WaitingOn SocketWaits::waitOnClients(const Thread& leader, const Sockets& all,
                                     std::optional<Reason> reason) const {
  Facts facts{
      .process = leader.process, .ports = std::vector{all.port}, .count = all.count, .current = query_.open};
  // The kernel keeps no times for a Unix socket.
  if (all.port == 0) {
    facts.reason = Reason::UnixClients;
    facts.ports.reset();
    return waitOf(WaitKind::Connections, facts);
  }
  if (all.unanswered > 0) {
    facts.count = all.unanswered;
    return waitOf(WaitKind::Requests, facts);
  }
  if (all.activeAt >= query_.since + kFarewellTime && now_.at - all.activeAt < 4 * kAnswerTime) {
    facts.reason = Reason::Streaming;
    return waitOf(WaitKind::Requests, facts);
  }
  facts.reason = reason;
  if (reason == Reason::ListenerClosed && query_.listenersClosed.contains(all.port))
    facts.durationMs = toMillis(query_.listenersClosed.at(all.port));
  WaitingOn idle = waitOf(WaitKind::Connections, facts);
  idle.idleMs = toMillis(now_.at - all.activeAt);
  return idle;
}

Facts SocketWaits::whatIsOpen(const ProcessResources& resources) {
  Facts facts;
  for (const Sockets& sockets : resources.sockets) {
    if (isOneOf(sockets.kind, {SocketKind::Listening, SocketKind::Datagram}) && sockets.port != 0)
      (facts.ports ? *facts.ports : facts.ports.emplace()).push_back(sockets.port);
  }
  if (const auto& pool = resources.idleOutbound) {
    facts.count = pool->count;
    facts.names["address"] =
        pool->port == 0 ? "a Unix socket" : fmt::format("{}:{}", pool->address, pool->port);
  }
  return facts;
}

}  // namespace ebb::diagnosis

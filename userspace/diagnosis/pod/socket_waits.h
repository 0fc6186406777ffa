// Decides what the sockets of one inspection say of a wait.
#pragma once

#include "diagnosis/pod/waits.h"

namespace ebb::diagnosis {

class SocketWaits {
 public:
  SocketWaits(const Inspection& now, const WaitQuery& query) : now_(now), query_(query) {}

  // The listener may belong to another process of the pod, such as the parent of a worker.
  [[nodiscard]] bool listensOn(uint32_t port) const;

  // Returns whether an event loop that has these open can be taken to wait for them.
  [[nodiscard]] bool isAwaited(const Sockets& sockets) const;

  [[nodiscard]] std::optional<WaitingOn> waitOn(const Thread& leader, const Sockets& sockets) const;

  // A server with a process for each client waits for those processes, whether or not it still listens.
  [[nodiscard]] std::optional<WaitingOn> waitOnChildren(const Thread& parent,
                                                        const std::vector<const Thread*>& children) const;

  // Returns the facts of an Idle wait.
  static Facts whatIsOpen(const ProcessResources& resources);

 private:
  [[nodiscard]] WaitingOn waitOnClients(const Thread& leader, const Sockets& all,
                                        std::optional<Reason> reason) const;

  const Inspection& now_;
  const WaitQuery& query_;
};

}  // namespace ebb::diagnosis

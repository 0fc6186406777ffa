// Holds what the names of ports, containers and processes say of a server. The kernel's counts stand without
// it.
#pragma once

#include "diagnosis/pod/container_milestones.h"

namespace ebb::diagnosis {

// Says how a protocol differs from one request and one answer at a time.
struct ProtocolTraits {
  bool silenceIsNormal = false;   // a client may block on a queue, or send what needs no answer
  bool workSpansAnswers = false;  // other streams or a transaction may be open after an answer
};

ProtocolTraits traitsOf(const StopMilestones& stop, const PortTraffic& port);

// A container of a higher rank calls one of a lower rank for its clients. The reverse is a call to the
// outside.
enum class ProxyRank : uint8_t { Application, FrontServer, Proxy, NativeSidecar };

// A proxy in none of the pod's containers, as Istio's ztunnel is, has the highest rank.
ProxyRank proxyRankOf(const ContainerMilestones* container);

}  // namespace ebb::diagnosis

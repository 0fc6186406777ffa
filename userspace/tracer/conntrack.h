// Lists the flows in the node's connection tracking that have had no reply. They show the packets for a pod
// that has gone, even if the node sent them on and dropped none.
#pragma once

#include <optional>
#include <string_view>
#include <vector>

#include "base/clock.h"
#include "base/result.h"
#include "ebb/bpf/abi.h"

namespace ebb::tracer {

struct UnrepliedFlow {
  ebb_flow flow{};          // after NAT, as the server would see it
  bool redirected = false;  // the client called another address, such as that of a Service
  Duration expiresIn{};     // cut to whole seconds
};

// Reads the netlink attributes of one entry. Returns nothing if its flow has had a reply.
std::optional<UnrepliedFlow> parseConntrackEntry(std::string_view entry);

// Holds how long the kernel keeps a flow after its last packet, if that had no reply.
struct UnrepliedTimeouts {
  Duration tcp{};
  Duration udp{};
};

// Returns nothing if the node tracks no connection.
std::optional<UnrepliedTimeouts> unrepliedTimeouts();

// Returns UDP flows, and TCP connections that have sent only a SYN. This needs CAP_NET_ADMIN.
Result<std::vector<UnrepliedFlow>> listUnrepliedFlows();

}  // namespace ebb::tracer

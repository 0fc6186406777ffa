#include "tracer/conntrack.h"

#include <arpa/inet.h>
#include <linux/netfilter/nf_conntrack_common.h>
#include <linux/netfilter/nf_conntrack_tcp.h>
#include <linux/netfilter/nfnetlink.h>
#include <linux/netfilter/nfnetlink_conntrack.h>
#include <linux/netlink.h>
#include <sys/socket.h>

#include <cstring>

#include "base/files.h"
#include "base/text.h"

namespace ebb::tracer {
namespace {

// Returns zeros for what `bytes` lacks.
template <class T>
T plainIn(std::string_view bytes) {
  T value{};
  bytes.copy(reinterpret_cast<char*>(&value), sizeof(value));
  return value;
}

std::string_view skip(std::string_view bytes, size_t length) {
  return bytes.substr(std::min<size_t>(NLA_ALIGN(length), bytes.size()));
}

// Follows a path of nested netlink attributes, and returns the last one's payload.
std::string_view attributeAt(std::string_view bytes, std::initializer_list<int> path) {
  for (const int type : path) {
    auto header = plainIn<nlattr>(bytes);
    for (; header.nla_len >= sizeof(header) && (header.nla_type & NLA_TYPE_MASK) != type;
         header = plainIn<nlattr>(bytes))
      bytes = skip(bytes, header.nla_len);
    bytes = skip(bytes.substr(0, header.nla_len), sizeof(header));
  }
  return bytes;
}

ebb_address addressIn(std::string_view tuple, int v4, int v6) {
  const std::string_view four = attributeAt(tuple, {CTA_TUPLE_IP, v4});
  if (!four.empty()) return {{0, 0, htonl(0xffff), plainIn<uint32_t>(four)}};
  return plainIn<ebb_address>(attributeAt(tuple, {CTA_TUPLE_IP, v6}));
}

// From Linux 5.15 the kernel leaves out the flows that had a reply. Older kernels ignore the two attributes.
struct DumpRequest {
  static constexpr uint16_t kStatusMask = 26;  // CTA_STATUS_MASK
  static constexpr uint16_t kAttributeLength = sizeof(nlattr) + sizeof(uint32_t);

  nlmsghdr header{sizeof(DumpRequest), NFNL_SUBSYS_CTNETLINK << 8 | IPCTNL_MSG_CT_GET,
                  NLM_F_REQUEST | NLM_F_DUMP};
  nfgenmsg family{AF_UNSPEC, NFNETLINK_V0};
  nlattr statusHeader{kAttributeLength, CTA_STATUS};
  uint32_t status = 0;
  nlattr maskHeader{kAttributeLength, kStatusMask};
  uint32_t mask = htonl(IPS_SEEN_REPLY);
};

int64_t conntrackSetting(std::string_view name) {
  const std::string text =
      readFile(fmt::format("/proc/sys/net/netfilter/nf_conntrack_{}", name)).value_or("");
  return parseInteger<int64_t>(trimmed(text)).value_or(0);
}

}  // namespace

std::optional<UnrepliedFlow> parseConntrackEntry(std::string_view entry) {
  const std::string_view reply = attributeAt(entry, {CTA_TUPLE_REPLY});
  const auto protocol = plainIn<uint8_t>(attributeAt(reply, {CTA_TUPLE_PROTO, CTA_PROTO_NUM}));
  const auto state =
      plainIn<uint8_t>(attributeAt(entry, {CTA_PROTOINFO, CTA_PROTOINFO_TCP, CTA_PROTOINFO_TCP_STATE}));
  const bool replied = (ntohl(plainIn<uint32_t>(attributeAt(entry, {CTA_STATUS}))) & IPS_SEEN_REPLY) != 0;
  if (replied || (protocol != IPPROTO_UDP && state != TCP_CONNTRACK_SYN_SENT)) return std::nullopt;
  const auto portAt = [&](int type) {
    return ntohs(plainIn<uint16_t>(attributeAt(reply, {CTA_TUPLE_PROTO, type})));
  };
  const ebb_flow flow{.server = addressIn(reply, CTA_IP_V4_SRC, CTA_IP_V6_SRC),
                      .client = addressIn(reply, CTA_IP_V4_DST, CTA_IP_V6_DST),
                      .server_port = portAt(CTA_PROTO_SRC_PORT),
                      .client_port = portAt(CTA_PROTO_DST_PORT),
                      .protocol = protocol == IPPROTO_UDP ? EBB_UDP : EBB_TCP};
  const ebb_address called = addressIn(attributeAt(entry, {CTA_TUPLE_ORIG}), CTA_IP_V4_DST, CTA_IP_V6_DST);
  return UnrepliedFlow{flow, !std::ranges::equal(called.words, flow.server.words),
                       std::chrono::seconds(ntohl(plainIn<uint32_t>(attributeAt(entry, {CTA_TIMEOUT}))))};
}

std::optional<UnrepliedTimeouts> unrepliedTimeouts() {
  if (conntrackSetting("count") == 0) return std::nullopt;
  return UnrepliedTimeouts{std::chrono::seconds(conntrackSetting("tcp_timeout_syn_sent")),
                           std::chrono::seconds(conntrackSetting("udp_timeout"))};
}

Result<std::vector<UnrepliedFlow>> listUnrepliedFlows() {
  constexpr const char* kAction = "read the node's connection tracking";
  const Fd socket(::socket(AF_NETLINK, SOCK_RAW | SOCK_CLOEXEC, NETLINK_NETFILTER));
  const DumpRequest request;
  if (!socket || ::send(socket.get(), &request, sizeof(request), 0) < 0) return systemError(kAction);
  std::vector<UnrepliedFlow> flows;
  for (std::string buffer(size_t{32} * 1024, '\0'); true;) {
    const ssize_t size = ::recv(socket.get(), buffer.data(), buffer.size(), MSG_DONTWAIT);
    if (size <= 0) return systemError(kAction);
    for (std::string_view rest(buffer.data(), static_cast<size_t>(size)); !rest.empty();) {
      const auto header = plainIn<nlmsghdr>(rest);
      const std::string_view body = skip(rest.substr(0, header.nlmsg_len), sizeof(header));
      if (header.nlmsg_type == NLMSG_DONE && plainIn<int>(body) == 0) return flows;
      if (header.nlmsg_type < NLMSG_MIN_TYPE) return systemError(kAction, -plainIn<int>(body));
      if (const auto flow = parseConntrackEntry(skip(body, sizeof(nfgenmsg)))) flows.push_back(*flow);
      rest = skip(rest, header.nlmsg_len);
    }
  }
}

}  // namespace ebb::tracer

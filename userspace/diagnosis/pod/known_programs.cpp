#include "diagnosis/pod/known_programs.h"

#include <algorithm>

namespace ebb::diagnosis {
namespace {

struct ProtocolRow {
  std::string_view words;  // any of them in the name of a port or a process
  uint32_t port;
  ProtocolTraits traits;
};

constexpr ProtocolTraits kQueue{.silenceIsNormal = true};
constexpr ProtocolTraits kSessions{.workSpansAnswers = true};

constexpr auto kProtocols = std::to_array<ProtocolRow>({
    {"redis valkey keydb dragonfly", 6379, kQueue},
    {"memcache memcached", 11211, kQueue},
    {"amqp amqps rabbitmq", 5672, kQueue},
    {"nats", 4222, kQueue},
    {"mqtt mqtts mosquitto", 1883, kQueue},
    {"kafka", 9092, kQueue},
    {"beanstalkd", 11300, kQueue},
    {"fluent fluentd forward", 24224, kQueue},
    {"syslog rsyslogd", 514, kQueue},
    {"statsd graphite carbon", 2003, kQueue},
    {"ws wss websocket", 0, kQueue},
    {"grpc grpcs h2 h2c http2", 50051, kSessions},
    {"postgres postgresql", 5432, kSessions},
    {"pgbouncer pgpool", 6432, kSessions},
    {"mysql mysqld mariadb mariadbd proxysql", 3306, kSessions},
});

constexpr auto kProxies = std::to_array<std::pair<std::string_view, ProxyRank>>({
    {"proxy sidecar envoy pilot linkerd linkerd2 haproxy socat forwarder ambassador pgbouncer",
     ProxyRank::Proxy},
    {"nginx openresty apache apache2 httpd caddy traefik lighttpd varnishd", ProxyRank::FrontServer},
});

bool sharesWord(std::string_view names, std::string_view words) {
  const auto parts = split(names, " -_.:");
  return std::ranges::find_first_of(parts, split(words, " ")) != parts.end();
}

// An init or a shell has the server as its child.
std::string processNamesOf(const ContainerMilestones* container) {
  return container == nullptr ? ""
                              : container->main.comm + " " + container->signal.child.value_or(Process()).comm;
}

}  // namespace

ProtocolTraits traitsOf(const StopMilestones& stop, const PortTraffic& port) {
  const auto probesByGrpc = [&](const Probe& probe) { return probe.grpc && probe.port == port.number; };
  if (std::ranges::any_of(stop.last->pod.probes, probesByGrpc)) return kSessions;
  const std::vector<ContainerPort>& declared = stop.last->pod.ports;
  const auto own = std::ranges::find(declared, port.number, &ContainerPort::number);
  const std::string names =
      processNamesOf(stop.container(port.closedBy)) + " " + (own == declared.end() ? "" : own->name);
  const auto* const row = std::ranges::find_if(kProtocols, [&](const ProtocolRow& each) {
    return (each.port != 0 && each.port == port.number) || sharesWord(names, each.words);
  });
  return row == kProtocols.end() ? ProtocolTraits() : row->traits;
}

ProxyRank proxyRankOf(const ContainerMilestones* container) {
  if (container == nullptr || container->sidecar) return ProxyRank::NativeSidecar;
  const std::string names = container->name + " " + processNamesOf(container);
  const auto* const row =
      std::ranges::find_if(kProxies, [&](const auto& each) { return sharesWord(names, each.first); });
  return row == kProxies.end() ? ProxyRank::Application : row->second;
}

}  // namespace ebb::diagnosis

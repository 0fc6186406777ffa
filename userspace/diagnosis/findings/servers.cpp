#include "diagnosis/findings/servers.h"

#include <algorithm>

namespace ebb::diagnosis {
namespace {

// An interpreter and an init come last, because a command names them beside the server that they run.
constexpr auto kServers = std::to_array<ServerInfo>({
    {"PostgreSQL", "postgres postgresql postmaster", "SIGINT"},
    {"pgbouncer", "pgbouncer", "SIGINT"},
    {"Redis", "redis redis-server valkey valkey-server", "SIGTERM SIGINT"},
    {.title = "RabbitMQ",
     .names = "rabbitmq rabbitmq-server",
     .signals = "SIGTERM SIGHUP SIGINT",
     .helpers = "epmd erl_child_setup inet_gethost"},
    {"php-fpm", "php-fpm", "SIGQUIT",
     "set `process_control_timeout = 20` in its section `global`, or it ends its workers at once"},
    {"nginx", "nginx openresty", "SIGQUIT", "",
     "set `worker_shutdown_timeout` to a little less than the grace period"},
    {"Apache", "apache2 httpd", "SIGWINCH", "",
     "set `GracefulShutdownTimeout` to a little less than the grace period"},
    {"HAProxy", "haproxy", "SIGUSR1", "", "set `hard-stop-after` to a little less than the grace period"},
    {"traefik", "traefik", "SIGTERM SIGINT",
     "raise `--entryPoints.NAME.transport.lifeCycle.graceTimeOut` above the longest request"},
    {"Tomcat", "tomcat catalina", "SIGTERM SIGINT",
     "set `<Service gracefulStopAwaitMillis=\"20000\">` and `<Connector bindOnInit=\"false\">` in "
     "server.xml, or it waits only 2 s for its requests"},
    {"gunicorn", "gunicorn", "SIGTERM", "raise `--graceful-timeout` above the longest request"},
    {"uvicorn", "uvicorn", "SIGTERM SIGINT", "raise `--timeout-graceful-shutdown` above the longest request",
     "set `--timeout-graceful-shutdown` to a little less than the grace period"},
    {"puma", "puma", "SIGTERM SIGINT", "raise `force_shutdown_after` above the longest request"},
    {"lighttpd", "lighttpd", "SIGINT"},
    {"Starman", "starman", "SIGQUIT"},
    {"Celery", "celery", "SIGTERM SIGINT"},
    {"supervisord", "supervisord", "SIGTERM SIGINT SIGQUIT",
     "raise the program's `stopwaitsecs` to a little less than the grace period"},
    {"Node.js", "node nodejs", "",
     "finish the open requests before exiting: `process.once('SIGTERM', () => server.close(() => "
     "process.exit()))`",
     "call `server.closeIdleConnections()` after `server.close()`, and `destroy()` each socket that is no "
     "HTTP request"},
    {.title = "dumb-init", .names = "dumb-init", .signalOnlyMain = {"DUMB_INIT_SETSID", "0"}},
});

bool hasWord(std::string_view words, std::string_view word) {
  return std::ranges::count(split(words, " "), word) > 0;
}

// "php-fpm8.2" and "tomcat.sh" are such names, and "postgres-exporter" is none.
bool isNameOf(std::string_view word, std::string_view name) {
  return word.starts_with(name) &&
         (word.size() == name.size() ||
          std::string_view("0123456789.").find(word[name.size()]) != std::string_view::npos);
}

// No signal or setting of the server ends a remedy of another kind, such as a sleep.
enum class Lack : uint8_t { Other, Signal, Finish, Leave };

Lack lackOf(const Remedy& remedy) {
  using K = RemedyKind;
  const auto is = [&](std::initializer_list<K> kinds) {
    return std::ranges::any_of(kinds, [&](K kind) { return remedy.kind == kind; });
  };
  if (is({K::FinishRequests, K::RaiseWorkerTimeout})) return Lack::Finish;
  if (is({K::CloseConnections, K::LimitStreams})) return Lack::Leave;
  return is({K::HandleSignal, K::HandleSignalOrUseInit, K::FinishWork, K::ExecServer}) ? Lack::Signal
                                                                                       : Lack::Other;
}

void sharpenRemedy(auto& finding, const ServerInfo& server, const std::string& signal) {
  const Lack lack = finding.remedy && finding.warns() ? lackOf(*finding.remedy) : Lack::Other;
  if (lack == Lack::Other) return;
  StringMap& names = finding.facts.names;
  const std::string_view setting = lack == Lack::Finish ? server.toFinish : server.toLeave;
  if (!signal.empty() && !server.signals.empty() && !hasWord(server.signals, signal)) {
    finding.remedy = Remedy{RemedyKind::SetStopSignal};
    names["stopSignal"] = split(server.signals, " ").front();
  } else if (lack != Lack::Signal && !setting.empty()) {
    finding.remedy = Remedy{RemedyKind::ChangeSetting};
    names["setting"] = setting;
  } else {
    return;
  }
  names["server"] = server.title;
}

}  // namespace

const ServerInfo* serverNamedIn(std::string_view text) {
  const auto words = split(text, " /:@=");
  const auto* const row = std::ranges::find_if(kServers, [&](const ServerInfo& server) {
    return std::ranges::find_first_of(words, split(server.names, " "), isNameOf) != words.end();
  });
  return row == kServers.end() ? nullptr : row;
}

bool isHarmlessHelper(const Process& process) {
  return std::ranges::any_of(kServers,
                             [&](const ServerInfo& server) { return hasWord(server.helpers, process.comm); });
}

void sharpen(Cause& cause, const ServerInfo& server, const std::string& signal) {
  sharpenRemedy(cause, server, signal);
}
void sharpen(Harm& harm, const ServerInfo& server, const std::string& signal) {
  sharpenRemedy(harm, server, signal);
}

}  // namespace ebb::diagnosis

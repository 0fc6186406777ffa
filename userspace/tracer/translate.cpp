#include "tracer/translate.h"

#include <arpa/inet.h>
#include <unistd.h>

#include <csignal>

#include "tracer/calls.h"

namespace ebb::tracer {
namespace {

// The casts below are right only if each enumerator has the number that abi.h gives it.
template <auto Ours, auto Kernels>
constexpr bool kSame = static_cast<int>(Ours) == Kernels;

static_assert(
    kSame<EventKind::Created, EBB_CREATED> && kSame<EventKind::Populated, EBB_POPULATED> &&
    kSame<EventKind::Emptied, EBB_EMPTIED> && kSame<EventKind::Removed, EBB_REMOVED> &&
    kSame<EventKind::Released, EBB_RELEASED> && kSame<EventKind::Exec, EBB_EXEC> &&
    kSame<EventKind::Signal, EBB_SIGNAL> && kSame<EventKind::Forward, EBB_FORWARD> &&
    kSame<EventKind::Kill, EBB_KILL> && kSame<EventKind::OomKill, EBB_OOM_KILL> &&
    kSame<EventKind::Exit, EBB_EXIT> && kSame<EventKind::PluginStart, EBB_PLUGIN_START> &&
    kSame<EventKind::PluginExit, EBB_PLUGIN_EXIT> && kSame<EventKind::Interrupt, EBB_INTERRUPT> &&
    kSame<SocketKind::Datagram, EBB_DATAGRAM> && kSame<Role::Descendant, EBB_DESCENDANT> &&
    kSame<Role::Entry, EBB_ENTRY> && kSame<Role::Init, EBB_INIT> && kSame<Fate::Unknown, EBB_NO_FATE> &&
    kSame<Fate::Ignored, EBB_IGNORED> && kSame<Fate::Handled, EBB_HANDLED> &&
    kSame<Fate::Blocked, EBB_BLOCKED> && kSame<Fate::Fatal, EBB_FATAL> &&
    kSame<Fate::TooLate, EBB_TOO_LATE> && kSame<Disposition::Default, EBB_DEFAULT_ACTION> &&
    kSame<Disposition::Ignore, EBB_IGNORE_ACTION> && kSame<Disposition::Handler, EBB_HANDLER> &&
    kSame<ThreadState::Running, EBB_RUNNING> && kSame<ThreadState::Sleeping, EBB_SLEEPING> &&
    kSame<ThreadState::Uninterruptible, EBB_UNINTERRUPTIBLE> && kSame<ThreadState::Zombie, EBB_ZOMBIE> &&
    kSame<SocketKind::None, EBB_NO_SOCKET> && kSame<SocketKind::Listening, EBB_LISTENING> &&
    kSame<SocketKind::Inbound, EBB_INBOUND> && kSame<SocketKind::Connecting, EBB_CONNECTING> &&
    kSame<SocketKind::Unanswered, EBB_UNANSWERED> && kSame<SocketKind::Outbound, EBB_OUTBOUND> &&
    kSame<Protocol::Tcp, EBB_TCP> && kSame<Protocol::Udp, EBB_UDP> && kSame<Protocol::Unix, EBB_UNIX> &&
    kSame<EventKind::ProbeFailure, EBB_PROBE_FAILURE> && kSame<ProbeResult::Refused, EBB_PROBE_REFUSED> &&
    kSame<ProbeResult::NotConnected, EBB_PROBE_NOT_CONNECTED> &&
    kSame<ProbeResult::Unanswered, EBB_PROBE_UNANSWERED> && kSame<ProbeResult::Closed, EBB_PROBE_CLOSED>);

std::optional<Process> processOf(const ebb_process& process) {
  if (process.pid == 0) return std::nullopt;
  return Process{process.pid, textOf(process.comm)};
}

Sockets socketsOf(const ebb_sockets& sockets, BootTime now) {
  std::string address = addressText(sockets.address);
  if (address.find(':') != std::string::npos) address = fmt::format("[{}]", address);
  return {static_cast<SocketKind>(sockets.kind),
          sockets.count,
          sockets.port,
          std::move(address),
          std::max(now - jiffy() * sockets.idle_jiffies, BootTime()),
          sockets.unanswered};
}

}  // namespace

// The coarse clock advances once in each jiffy.
Duration jiffy() {
  timespec resolution{};
  ::clock_getres(CLOCK_MONOTONIC_COARSE, &resolution);
  return Duration(resolution.tv_nsec);
}

std::string addressText(const __u32 (&words)[4]) {
  in6_addr address{};
  std::memcpy(&address, words, sizeof(address));
  if (IN6_IS_ADDR_UNSPECIFIED(&address)) return "";
  char text[INET6_ADDRSTRLEN];
  if (IN6_IS_ADDR_V4MAPPED(&address)) return ::inet_ntop(AF_INET, &words[3], text, sizeof(text));
  return ::inet_ntop(AF_INET6, &address, text, sizeof(text));
}

std::optional<ebb_address> parseAddress(const std::string& text) {
  ebb_address address{};
  const std::string mapped = (text.find(':') == std::string::npos ? "::ffff:" : "") + text;
  return ::inet_pton(AF_INET6, mapped.c_str(), address.words) == 1 ? std::optional(address) : std::nullopt;
}

ebb_pod_uid uidKeyOf(const std::string& podUid) {
  ebb_pod_uid key{};
  podUid.copy(key.text, EBB_UID_SIZE - 1);
  return key;
}

KernelEvent translate(const ebb_event& event) {
  KernelEvent out{.at = bootTime(event.time_ns),
                  .podUid = textOf(event.id.pod_uid),
                  .kind = static_cast<EventKind>(event.kind),
                  .container = textOf(event.id.container),
                  .process = processOf(event.process)};
  if (out.process && out.isOfPodProcess()) out.role = static_cast<Role>(event.role);
  if (const ebb_signal& signal = event.signal; signal.number != 0) {
    out.signal = {signal.number, static_cast<Fate>(signal.fate), static_cast<Disposition>(signal.disposition),
                  processOf(signal.sender), processOf(signal.child)};
  }
  if (event.kind == EBB_EXIT || event.kind == EBB_PLUGIN_EXIT) out.exitStatus = event.exit_status;
  if (event.kind == EBB_EXEC) out.fingerprint = event.fingerprint;
  return out;
}

Interruption translate(const ebb_interrupt& record) {
  // A signal can catch any process between two system calls. This average takes 64 ms without a sleep.
  constexpr int kComputing = 768;
  return {processOf(record.parent).value_or(Process()),
          record.call.number < 0 && record.runnable >= kComputing, classifyCall(record.call).kind,
          record.holds_message != 0};
}

OomMemory translate(const ebb_memory& memory) {
  // A cgroup without a limit has the largest number that the kernel can hold.
  const auto bytes = [](uint64_t pages) {
    return pages >> 40U == 0 ? static_cast<int64_t>(pages) * ::getpagesize() : 0;
  };
  return {bytes(memory.victim),
          {bytes(memory.container.usage), bytes(memory.container.limit)},
          {bytes(memory.pod.usage), bytes(memory.pod.limit)}};
}

ProbedPort translate(const ebb_probed_port& port, uint32_t number) {
  return {number,
          port.failures,
          bootTime(port.since_ns),
          momentOf(port.connected_ns),
          momentOf(port.answered_ns),
          ProbeResult::Unknown,
          momentOf(port.connecting_ns)};
}

ProbedPort translate(const ebb_failed_probe& record) {
  ProbedPort port = translate(record.probed, record.port);
  port.result = static_cast<ProbeResult>(record.result);
  return port;
}

ProcessResources translate(const ebb_descriptors& descriptors, BootTime now) {
  ProcessResources resources{.inputPipe = descriptors.input_pipe,
                             .outputPipe = descriptors.output_pipe,
                             .truncated = descriptors.truncated != 0,
                             .holdsMessage = descriptors.holds_message != 0};
  if (descriptors.idle_outbound.count > 0) resources.idleOutbound = socketsOf(descriptors.idle_outbound, now);
  for (const ebb_sockets& group : descriptors.sockets) {
    if (group.count > 0) resources.sockets.push_back(socketsOf(group, now));
  }
  return resources;
}

Thread translate(const ebb_thread& thread, BootTime now) {
  Call call = classifyCall(thread.call);
  if (call.kind == CallKind::Socket) call.socket = socketsOf(thread.call.socket, now);
  return {.container = textOf(thread.id.container),
          .process = processOf(thread.process).value_or(Process{}),
          .parent = processOf(thread.parent).value_or(Process{}),
          .child = processOf(thread.child),
          .tid = thread.tid,
          .pidNamespace = thread.pid_namespace,
          .role = static_cast<Role>(thread.role),
          .state = static_cast<ThreadState>(thread.state),
          .exiting = thread.exiting != 0,
          .startedAt = bootTime(thread.started_ns),
          .switches = thread.switches,
          .pending = thread.pending,
          .blocked = thread.blocked,
          .caught = thread.caught,
          .ignored = thread.ignored,
          .createdAt = bootTime(thread.created_ns),
          .call = std::move(call)};
}

std::vector<KernelEvent> eventsIn(const ebb_cgroup& entry) {
  std::vector<KernelEvent> events;
  const auto add = [&](uint64_t time, ebb_event event) {
    event.time_ns = time;
    event.id = entry.id;
    if (time != 0) events.push_back(translate(event));
  };
  const auto ofMain = [&](ebb_event_kind kind, const ebb_signal& signal) {
    return ebb_event{.kind = kind,
                     .role = entry.main_role,
                     .process = entry.main,
                     .signal = signal,
                     .exit_status = entry.exit_status};
  };
  add(entry.created_ns, {.kind = EBB_CREATED});
  add(entry.populated_ns, {.kind = EBB_POPULATED});
  add(entry.stop_ns, ofMain(EBB_SIGNAL, entry.stop));
  add(entry.forwarded_ns, {.kind = EBB_FORWARD});
  add(entry.killed_ns, ofMain(EBB_KILL, {.number = SIGKILL, .fate = EBB_FATAL}));
  add(entry.oom_killed_ns, {.kind = EBB_OOM_KILL});
  add(entry.exited_ns, ofMain(EBB_EXIT, {}));
  add(entry.emptied_ns, {.kind = EBB_EMPTIED});
  add(entry.removed_ns, {.kind = EBB_REMOVED});
  add(entry.released_ns, {.kind = EBB_RELEASED});
  return events;
}

}  // namespace ebb::tracer

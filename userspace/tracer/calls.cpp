#include "tracer/calls.h"

#include <sys/stat.h>
#include <sys/syscall.h>

namespace ebb::tracer {
namespace {

// Says which argument holds the time-out. A negative number of milliseconds or a null pointer means none.
struct Timeout {
  enum class Form : uint8_t { None, Always, Millis, Pointer };

  Form form = Form::None;
  size_t argument = 0;
};

struct CallInfo {
  long number;
  CallKind kind;
  Timeout timeout;
  std::optional<size_t> descriptorCount;  // the argument; a poll of no descriptors is a sleep
  bool takesDescriptor = false;
  bool isLock = false;
};

constexpr Timeout kAlways{Timeout::Form::Always};
constexpr Timeout millisIn(size_t argument) { return {Timeout::Form::Millis, argument}; }
constexpr Timeout pointerIn(size_t argument) { return {Timeout::Form::Pointer, argument}; }
constexpr CallInfo onDescriptor(long number, CallKind kind = CallKind::File) {
  return {.number = number, .kind = kind, .takesDescriptor = true};
}

constexpr CallInfo onLock(long number, Timeout timeout = {}) {
  return {.number = number, .kind = CallKind::Event, .timeout = timeout, .isLock = true};
}

constexpr auto kCalls = std::to_array<CallInfo>({
    {SYS_nanosleep, CallKind::Sleep, kAlways},
    {SYS_clock_nanosleep, CallKind::Sleep, kAlways},
    {SYS_restart_syscall, CallKind::Event, kAlways},
    onLock(SYS_futex, pointerIn(3)),
    onLock(SYS_flock),
    onLock(SYS_fcntl),
    {SYS_accept, CallKind::Event},
    {SYS_accept4, CallKind::Event},
    {SYS_rt_sigtimedwait, CallKind::Event, pointerIn(2)},
    {SYS_rt_sigsuspend, CallKind::Event},
    {SYS_epoll_pwait, CallKind::Poll, millisIn(3)},
    {SYS_epoll_pwait2, CallKind::Poll, pointerIn(3)},
    {SYS_io_uring_enter, CallKind::Poll},
    {SYS_ppoll, CallKind::Poll, pointerIn(2), 1},
    {SYS_pselect6, CallKind::Poll, pointerIn(4), 0},
    {SYS_wait4, CallKind::Child},
    {SYS_waitid, CallKind::Child},
    {SYS_sync, CallKind::Sync},
    {SYS_umount2, CallKind::Unmount},
    {SYS_openat, CallKind::File},
    {SYS_newfstatat, CallKind::File},
    {SYS_statx, CallKind::File},
    {SYS_faccessat, CallKind::File},
    {SYS_mkdirat, CallKind::File},
    {SYS_unlinkat, CallKind::File},
    {SYS_renameat, CallKind::File},
    {SYS_renameat2, CallKind::File},
    {SYS_msync, CallKind::File},
    onDescriptor(SYS_syncfs, CallKind::Sync),
    onDescriptor(SYS_fsync),
    onDescriptor(SYS_fdatasync),
    onDescriptor(SYS_ftruncate),
    onDescriptor(SYS_fallocate),
    onDescriptor(SYS_fstat),
    onDescriptor(SYS_getdents64),
    onDescriptor(SYS_read),
    onDescriptor(SYS_readv),
    onDescriptor(SYS_pread64),
    onDescriptor(SYS_write),
    onDescriptor(SYS_writev),
    onDescriptor(SYS_pwrite64),
    onDescriptor(SYS_pwritev),
    onDescriptor(SYS_sendfile),
    onDescriptor(SYS_connect),
    onDescriptor(SYS_recvfrom),
    onDescriptor(SYS_recvmsg),
    onDescriptor(SYS_sendto),
    onDescriptor(SYS_sendmsg),
#ifdef SYS_poll  // Newer architectures have only the calls above.
    {SYS_pause, CallKind::Event},
    {SYS_epoll_wait, CallKind::Poll, millisIn(3)},
    {SYS_poll, CallKind::Poll, millisIn(2), 1},
    {SYS_select, CallKind::Poll, pointerIn(4), 0},
    {SYS_open, CallKind::File},
    {SYS_stat, CallKind::File},
    {SYS_lstat, CallKind::File},
    {SYS_access, CallKind::File},
    {SYS_mkdir, CallKind::File},
    {SYS_unlink, CallKind::File},
    {SYS_rename, CallKind::File},
#endif
});

const CallInfo* infoOf(const ebb_call& call) {
  const auto* info = std::ranges::find(kCalls, call.number, &CallInfo::number);
  return info == kCalls.end() ? nullptr : info;
}

bool isTimed(const ebb_call& call, Timeout timeout) {
  const uint64_t value = call.arguments[timeout.argument];
  if (timeout.form == Timeout::Form::Millis) return static_cast<int32_t>(value) >= 0;
  return timeout.form == Timeout::Form::Always || (timeout.form == Timeout::Form::Pointer && value != 0);
}

CallKind kindOfFile(const ebb_call& call) {
  if (call.socket.count > 0) return CallKind::Socket;
  if (S_ISFIFO(call.file_type)) return CallKind::Pipe;
  return S_ISREG(call.file_type) || S_ISDIR(call.file_type) ? CallKind::File : CallKind::Unknown;
}

}  // namespace

Call classifyCall(const ebb_call& call) {
  const CallInfo* info = infoOf(call);
  if (info == nullptr) return {};
  Call classified{.kind = info->kind, .timed = isTimed(call, info->timeout), .lock = info->isLock};
  if (classified.timed && info->timeout.form == Timeout::Form::Millis)
    classified.timeoutMs = static_cast<int32_t>(call.arguments[info->timeout.argument]);
  if (info->takesDescriptor && info->kind == CallKind::File) classified.kind = kindOfFile(call);
  if (info->descriptorCount && static_cast<uint32_t>(call.arguments[*info->descriptorCount]) == 0)
    classified.kind = classified.timed ? CallKind::Sleep : CallKind::Event;
  return classified;
}

std::optional<uint32_t> descriptorOf(const ebb_call& call) {
  const CallInfo* info = infoOf(call);
  if (info == nullptr || !info->takesDescriptor) return std::nullopt;
  return static_cast<uint32_t>(call.arguments[0]);
}

}  // namespace ebb::tracer

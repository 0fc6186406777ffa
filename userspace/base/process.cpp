#include "base/process.h"

#include <link.h>
#include <malloc.h>
#include <nss.h>
#include <sys/mman.h>

#include <bit>
#include <csignal>
#include <span>

#include "base/output.h"
#include "base/text.h"

namespace ebb {

void prepareProcess() {
  reserveStandardStreams();
  // These two are built into glibc. Any other source in nsswitch.conf is a shared library of the machine's
  // own glibc, which can crash a static program.
  ::__nss_configure_lookup("hosts", "files dns");
}

StopOnSignal::StopOnSignal() {
  sigset_t signals;
  ::sigemptyset(&signals);
  ::sigaddset(&signals, SIGTERM);
  ::sigaddset(&signals, SIGINT);
  ::pthread_sigmask(SIG_BLOCK, &signals, nullptr);
  waiter_ = std::jthread([this, signals] {
    int received = 0;
    ::sigwait(&signals, &received);
    source_.request_stop();
  });
}

StopOnSignal::~StopOnSignal() { ::pthread_kill(waiter_.native_handle(), SIGINT); }

void releaseUnusedMemory() {
  ::malloc_trim(0);
  const auto dropReadOnlySegments = [](dl_phdr_info* program, size_t /*size*/, void* /*context*/) {
    for (const auto& segment : std::span(program->dlpi_phdr, program->dlpi_phnum)) {
      if (segment.p_type != PT_LOAD || (segment.p_flags & PF_W) != 0) continue;
      const auto page = static_cast<uintptr_t>(::getpagesize());
      const uintptr_t begin = (program->dlpi_addr + segment.p_vaddr + page - 1) / page * page;
      const uintptr_t end = (program->dlpi_addr + segment.p_vaddr + segment.p_memsz) / page * page;
      if (begin < end) ::madvise(std::bit_cast<void*>(begin), end - begin, MADV_DONTNEED);
    }
    return 1;  // the program itself comes first
  };
  ::dl_iterate_phdr(dropReadOnlySegments, nullptr);
}

Duration threadCpuTime() {
  timespec time{};
  ::clock_gettime(CLOCK_THREAD_CPUTIME_ID, &time);
  return std::chrono::seconds(time.tv_sec) + Duration(time.tv_nsec);
}

int exitStatus(std::string_view program, const Result<>& result, int failure) {
  if (result || result.failedWith(Fault::Cancelled)) return 0;
  writeError(fmt::format("{}: {}\n", program, printable(result.error().message)));
  return failure;
}

std::string environment(const char* name) {
  const char* value = std::getenv(name);
  return value == nullptr ? "" : value;
}

}  // namespace ebb

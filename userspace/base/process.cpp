#include "base/process.h"

#include <nss.h>

#include <csignal>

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

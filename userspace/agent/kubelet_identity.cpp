#include "agent/kubelet_identity.h"

#include <fcntl.h>
#include <unistd.h>

#include "base/files.h"
#include "tracer/daemons.h"

namespace ebb::agent {
namespace {

std::string kubeconfigIn(std::string_view commandLine) {
  constexpr std::string_view kFlag = "--kubeconfig=";
  std::string path;
  std::string_view previous;
  for (const std::string_view word : split(commandLine, std::string_view("\0", 1))) {
    if (word.starts_with(kFlag)) path = word.substr(kFlag.size());
    if (std::exchange(previous, word) == "--kubeconfig") path = word;
  }
  return path;
}

}  // namespace

Result<std::string> enterKubeletRoot() {
  for (const Daemon& daemon : tracer::DaemonScanner().scan(tracer::listNodeProcesses()).shared) {
    if (daemon.component != Component::Kubelet) continue;
    const std::string process = fmt::format("/proc/{}", daemon.process.pid);
    std::string kubeconfig = kubeconfigIn(readFile(process + "/cmdline").value_or(""));
    if (kubeconfig.empty()) continue;
    const Fd directory(::open((process + "/cwd").c_str(), O_PATH | O_CLOEXEC));
    if (::chroot((process + "/root").c_str()) != 0 || ::fchdir(directory.get()) != 0)
      return systemError("enter the kubelet's root directory");
    return kubeconfig;
  }
  return fail(Fault::NotFound,
              "--as-kubelet found no kubelet with a --kubeconfig; run this with hostPID, or give "
              "--kubeconfig instead");
}

}  // namespace ebb::agent

#include "diagnosis/causes.h"

#include <sys/wait.h>

#include <cstring>

#include "diagnosis/limits.h"

namespace ebb::diagnosis {

Cause causeOf(Code code, Basis basis, std::string_view detail, std::string_view culprit) {
  return {.code = code,
          .basis = basis,
          .detail = truncated(detail, kMaxText),
          .fix = std::string(rowOf(kCauses, code).fix),
          .culprit = truncated(culprit, kMaxText)};
}

Cause nodeUnreachable() {
  return causeOf(Code::NodeUnreachable, Basis::Inferred,
                 "The node's kubelet and agent are not reporting. Processes may still be running there.");
}

Cause finalizerHolds(const std::vector<std::string>& finalizers, std::string_view situation) {
  const std::string names = join(finalizers, ", ");
  return causeOf(Code::Finalizer, Basis::Observed,
                 fmt::format("{}, but finalizer {} remains on the object.", situation, names), names);
}

Cause evictionBlocked(const std::string& budget, int64_t healthy, int64_t desired,
                      const std::vector<std::string>& unready) {
  const std::string others = unready.empty() ? "" : fmt::format(" Not ready: {}.", join(unready, ", "));
  return causeOf(Code::EvictionBlocked, Basis::Inferred,
                 fmt::format("Disruption budget {} allows no eviction: it needs {} healthy and has {}.{}",
                             budget, desired, healthy, others),
                 budget);
}

Cause evictionAmbiguous(const std::vector<std::string>& budgets) {
  Cause cause =
      causeOf(Code::EvictionBlocked, Basis::Inferred,
              fmt::format("Disruption budgets {} select the same pod, so Kubernetes refuses to evict it.",
                          join(budgets, " and ")),
              budgets.front());
  cause.fix = "Change the budgets' selectors, so that only one budget selects each pod.";
  return cause;
}

std::string signalName(uint32_t number) {
  const char* name = ::sigabbrev_np(static_cast<int>(number));
  return name == nullptr ? fmt::format("signal {}", number) : fmt::format("SIG{}", name);
}

std::string named(const Process& process) {
  return process.pid == 0 ? "the main process" : fmt::format("{} (pid {})", process.comm, process.pid);
}

int32_t exitCodeOf(uint32_t waitStatus) {
  const auto status = static_cast<int>(waitStatus);
  return WIFSIGNALED(status) ? 128 + WTERMSIG(status) : WEXITSTATUS(status);
}

}  // namespace ebb::diagnosis

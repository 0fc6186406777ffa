#include "diagnosis/pod/advice.h"

#include <algorithm>

#include "diagnosis/findings/findings.h"
#include "diagnosis/findings/servers.h"
#include "diagnosis/pod/wrappers.h"

namespace ebb::diagnosis {
namespace {

// An init would make such a worker drop its job at once, and more time helps none that never got the signal.
void fitAdviceForWork(const std::string& container, TeardownStatus& status) {
  const auto work = std::ranges::find_if(status.harms, [&](const Harm& harm) {
    return harm.container == container && harm.code == HarmCode::WorkInterrupted && !harm.facts.reason;
  });
  if (work == status.harms.end()) return;
  for (Cause& cause : status.causes) {
    if (cause.container != container || !cause.remedy) continue;
    if (cause.remedy->kind == RemedyKind::HandleSignalOrUseInit)
      cause.remedy = Remedy{RemedyKind::FinishWork};
    if (cause.code == Code::SignalIgnored || cause.code == Code::SignalNotForwarded)
      work->remedy = cause.remedy;
    if (cause.code == Code::KilledAtDeadline && cause.remedy->caveat) work->remedy = cause.remedy;
    if (cause.remedy->kind == RemedyKind::ShortenDelay) cause.remedy->kind = RemedyKind::RaiseGracePeriod;
  }
}

// An init passes the signal on, so its child is the server. A shell does not, and no other signal would mend
// that.
const ServerInfo* serverOf(const ContainerMilestones& container) {
  const ServerInfo* own = serverNamedIn(container.main.comm);
  const bool passesOn = isWrapper(container.main) && !isShell(container.main) && !container.forwards.empty();
  if (!passesOn || (own != nullptr && !own->signals.empty())) return own;
  return serverNamedIn(container.signal.child.value_or(Process()).comm);
}

}  // namespace

void sharpenAdvice(const StopMilestones& stop, TeardownStatus& status) {
  for (const ContainerMilestones& container : stop.containers) {
    fitAdviceForWork(container.name, status);
    const ServerInfo* server = serverOf(container);
    if (server == nullptr) continue;
    const auto apply = [&](auto& finding) {
      if (finding.container == container.name)
        sharpen(finding, *server, container.signalSeen ? signalName(container.signal.number) : "");
    };
    std::ranges::for_each(status.causes, apply);
    std::ranges::for_each(status.harms, apply);
  }
}

}  // namespace ebb::diagnosis

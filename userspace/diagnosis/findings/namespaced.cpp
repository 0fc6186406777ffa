#include "diagnosis/findings/namespaced.h"

#include "diagnosis/findings/causes.h"
#include "diagnosis/findings/wording.h"

namespace ebb::diagnosis {

void keepOwnFacts(Cause& cause) {
  cause.stack.reset();
  // The server of a file system can be another pod. A record of 0.1.0 has it only in its text.
  if (auto& wait = cause.waitingOn; wait && wait->kind == WaitKind::Filesystem) {
    wait->facts.peer.reset();
    wait->detail.clear();
    putIntoWords(cause);
  }
  const bool isUnknown =
      std::ranges::none_of(kCauses, [&](const CauseInfo& row) { return cause.code == row.key; });
  const bool namesHolder = cause.code == Code::VolumeStuck && (cause.facts.process || !cause.remedy);
  if (!isUnknown && !namesHolder && cause.code != Code::CgroupHeld && cause.code != Code::PidNamespaceHeld)
    return;
  cause.waitingOn.reset();
  cause.culprit.clear();
  cause.facts = {.reason = Reason::OnlyInRecord, .names = {{"entry", valueOf(cause.facts.names, "entry")}}};
  cause.detail = sentenceOf(cause.facts);
}

}  // namespace ebb::diagnosis

// Reads what `ebb verify` judges. For a subject in one namespace, the role `view` there is enough.
#pragma once

#include "cli/subject.h"
#include "diagnosis/workload/verification.h"

namespace ebb::cli {

Result<diagnosis::VerificationFacts> readVerificationFacts(const kube::Client& client, const Subject& subject,
                                                           Duration since);

}  // namespace ebb::cli

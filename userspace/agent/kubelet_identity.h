// Lets `ebb-agent why` read the API with the kubelet's credentials, so that it needs no service account.
#pragma once

#include <string>

#include "base/result.h"

namespace ebb::agent {

// Changes this process's root and working directory to the kubelet's, and returns the kubelet's --kubeconfig.
// The paths and the exec plugin in that file then work as they do for the kubelet.
Result<std::string> enterKubeletRoot();

}  // namespace ebb::agent

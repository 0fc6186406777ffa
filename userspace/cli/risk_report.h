// Prints the risks that `ebb check` has found.
#pragma once

#include "cli/command.h"
#include "diagnosis/forecast/risks.h"

namespace ebb::cli {

// Prints a row for each workload, and then each risk with its fix.
void render(const std::vector<diagnosis::WorkloadRisks>& workloads, const std::vector<std::string>& unknowns,
            Page& page);

// Prints one workload's name and risks. It prints nothing if there is no risk.
void renderRisks(const std::string& ns, const Workload& workload, const std::vector<diagnosis::Risk>& risks,
                 Page& page);

}  // namespace ebb::cli

// Prints the forecasts of `ebb check`.
#pragma once

#include "cli/command.h"
#include "diagnosis/forecast/forecast.h"

namespace ebb::cli {

// Describes a workload whose pods have the same problem on some nodes.
struct PoolRisk {
  diagnosis::PodForecast first;
  std::vector<std::string> nodes;

  static void fields(auto& self, auto&& field) {
    field("namespace", self.first.pod.ns);
    Workload::fields(self.first.workload, field);
    field("code", self.first.code);
    field("reason", self.first.reason);
    field("nodes", self.nodes);
  }
};

// A `deadline` of zero sets no limit.
bool fits(const diagnosis::Forecast& forecast, Duration deadline);
// Returns the worst first.
std::vector<PoolRisk> risksIn(const std::vector<diagnosis::Forecast>& forecasts, Duration deadline);

void render(const diagnosis::Forecast& forecast, Duration deadline, Page& page);
void render(const std::vector<diagnosis::Forecast>& forecasts, Duration deadline, Page& page);

}  // namespace ebb::cli

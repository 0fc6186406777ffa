// Renders the restarts of containers as text.
#include "diagnosis/workload/restarts.h"
#include "printers/render.h"

namespace ebb::printers {
namespace {

constexpr size_t kRestartsShown = 5;

// The trigger comes before what the stop then did.
void renderTriggerFirst(TeardownStatus findings, Page& page) {
  TeardownStatus trigger{.state = State::Complete};
  std::ranges::copy_if(findings.causes, std::back_inserter(trigger.causes), explainsRestart);
  std::erase_if(findings.causes, explainsRestart);
  renderFindings(trigger, page);
  renderFindings(findings, page);
}

}  // namespace

std::string headline(const Restart& restart) {
  const auto& [spec, status] = restart;
  const std::string subject =
      fmt::format("pod/{} in {}: container {}", spec.pod.name, spec.pod.ns, spec.container);
  if (!status.complete())
    return fmt::format("{} has been stopping for {}, in restart {}", subject, formatMillis(status.durationMs),
                       status.count);
  const char* verb = status.podEnded ? "killed" : "restarted";
  if (status.count == 1)
    return fmt::format("{} was {} at {}", subject, verb, formatSeconds(status.startedAt));
  return fmt::format("{} was {} {} times, last at {}", subject, verb, status.count,
                     formatSeconds(status.startedAt));
}

void render(const Restart& restart, Page& page) {
  const Restart::Status& status = restart.status;
  page.line({{headline(restart) + ": ", Style::Bold}, {status.trigger, styleOf(status)}});
  renderTriggerFirst(status, page);
  page.line();
  if (status.trigger == "Other")
    page.labelled("trigger",
                  "No probe failed. A changed spec, a lost sandbox or a command such as crictl can do this.");
  if (status.count > 1) page.labelled("first", formatSeconds(status.firstAt));
  renderEvidence({.spec = restart.spec, .status = status}, page);
  for (const NotWatched& entry : status.notWatched) page.labelled("unwatched", describe(entry));
}

void renderRestarts(const std::vector<Restart>& restarts, Page& page) {
  for (const auto& [spec, status] : std::span(restarts).first(std::min(restarts.size(), kRestartsShown))) {
    page.labelled(&spec == &restarts.front().spec ? "restarts" : "",
                  fmt::format("{} of container {} in {}, the last at {}: {}", status.count, spec.container,
                              spec.pod.name, formatSeconds(status.startedAt), status.trigger));
  }
  if (restarts.size() > kRestartsShown)
    page.labelled("", fmt::format("`ebb list` shows {} more.", restarts.size() - kRestartsShown));
  TeardownStatus groups{.state = State::Complete};
  diagnosis::addFindingsOf(restarts, groups);
  renderTriggerFirst(std::move(groups), page);
}

}  // namespace ebb::printers

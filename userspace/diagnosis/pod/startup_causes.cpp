// Decides which step of a pod's start delayed its stop: the network, an image or a postStart hook.
#include <algorithm>

#include "diagnosis/pod/attribution.h"
#include "diagnosis/pod/startup.h"

namespace ebb::diagnosis {
namespace {

using Specs = std::vector<const Container*>;

std::optional<Cause> slowAdd(const Sample& sample) {
  const auto& plugin = sample.inspection.networkSetup;
  if (!plugin) return std::nullopt;
  return causeOf(Code::SlowNetwork, Basis::Observed, {.reason = Reason::SlowAdd, .current = sample.current},
                 plugin->comm);
}

Cause slowPostStart(const std::string& container, Basis basis) {
  Cause cause = causeOf(Code::SlowHook, basis, {Reason::PostStartHook}, "postStart");
  cause.container = container;
  return cause;
}

// Until the kubelet has reported a container as running, it starts no probe there. So a second process that
// the runtime started in it is the hook.
std::optional<Cause> runningPostStart(const Sample& sample, const Specs& toStart,
                                      const std::vector<const ContainerMilestones*>& started) {
  Specs hooked;
  std::ranges::copy_if(toStart, std::back_inserter(hooked),
                       [](const Container* spec) { return spec->postStart == HookKind::Exec; });
  if (hooked.empty()) return std::nullopt;
  for (const ContainerMilestones* container : started) {
    const auto entries = std::ranges::count_if(sample.inspection.threads, [&](const Thread& thread) {
      return thread.container == container->id && thread.role != Role::Descendant && thread.leads();
    });
    const bool stopping = earliest(container->hookStarted, container->signalled).value_or(BootTime::max()) <
                          sample.inspection.at;
    if (entries > 1 && !stopping)
      return slowPostStart(hooked.size() == 1 ? hooked.front()->name : container->name, Basis::Observed);
  }
  return std::nullopt;
}

// The kubelet starts containers in order. For each, it pulls the image, creates it and runs its hook.
Cause slowCreation(const Specs& toStart, size_t index) {
  const Container& spec = *toStart[index];
  Facts facts{.names = {{"container", spec.name}}};
  // Only an exec hook has a process that the agent can see.
  if (index > 0 && !isOneOf(toStart[index - 1]->postStart, {HookKind::None, HookKind::Exec}))
    facts.names["previous"] = toStart[index - 1]->name;
  Cause cause = causeOf(Code::SlowStart, Basis::Inferred, facts, spec.image);
  cause.container = spec.name;
  return cause;
}

// Returns the containers that the status did not show as running at the deletion, in the order of creation.
std::vector<const ContainerMilestones*> startedSince(const PodMilestones& milestones) {
  std::vector<const ContainerMilestones*> started;
  for (const ContainerMilestones& container : milestones.containers) {
    if (milestones.first->pod.container(container.id) == nullptr) started.push_back(&container);
  }
  std::ranges::sort(started, {}, &ContainerMilestones::appeared);
  return started;
}

}  // namespace

std::vector<Attribution> startupCauses(const PodMilestones& milestones, const Thresholds& thresholds) {
  const Specs toStart = containersToStart(milestones.first->pod);
  const auto started = startedSince(milestones);
  std::vector<Attribution> found = whileDetected(milestones, [&](const Sample& sample) {
    auto cause = slowAdd(sample);
    return cause ? cause : runningPostStart(sample, toStart, started);
  });
  // The other steps show only as the time between one cgroup and the next. That needs every event, and an
  // inspection that rules out the daemons.
  const bool hasSandbox =
      milestones.hadSandbox || (milestones.sandboxAppeared && milestones.sandboxHasNoProcess);
  if (!hasSandbox || milestones.lostEvents() || milestones.inspections.empty()) return found;
  const BootTime until =
      earliest(milestones.firstAction(), milestones.sandboxStopping()).value_or(milestones.end);
  BootTime from = *milestones.sandboxAppeared;
  for (size_t i = 0; i < toStart.size() && i <= started.size(); ++i) {
    const BootTime to = i < started.size() ? started[i]->appeared : until;
    // A container that has run before may only be waiting in its restart backoff. On a busy node, this step
    // takes seconds even if the image is there.
    if (toStart[i]->id.empty() && to - from >= thresholds.platform)
      found.push_back({from, to, slowCreation(toStart, i)});
    from = to;
  }
  if (!toStart.empty() && started.size() == toStart.size() &&
      !isOneOf(toStart.back()->postStart, {HookKind::None, HookKind::Exec}))
    found.push_back({from, until, slowPostStart(toStart.back()->name, Basis::Inferred)});
  return found;
}

}  // namespace ebb::diagnosis

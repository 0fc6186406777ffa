#include "diagnosis/pod/milestones.h"

#include <algorithm>
#include <map>

#include "diagnosis/pod/container_milestones.h"

namespace ebb::teardown {
namespace {

Moment earliest(Moment a, Moment b) { return a && b ? std::min(a, b) : std::max(a, b); }

// When the pod's cgroups last did each.
struct CgroupEvents {
  Moment populated;
  Moment emptied;
  Moment removed;
};

CgroupEvents lastCgroupEvents(const Timeline& timeline) {
  CgroupEvents last;
  for (const KernelEvent& event : timeline.events) {
    if (event.kind == EventKind::Populated) last.populated = event.at;
    if (event.kind == EventKind::Emptied) last.emptied = event.at;
    if (event.kind == EventKind::Removed && event.container.empty()) last.removed = event.at;
  }
  return last;
}

// The cgroups' own fate. Events give the times; only a fresh read may say that it is over.
void readCgroups(const Timeline& timeline, Story& story) {
  const auto [populated, emptied, removed] = lastCgroupEvents(timeline);
  story.lostEvents = std::ranges::any_of(timeline.events, [&](const KernelEvent& event) {
    return event.kind == EventKind::Lost && event.at >= story.first->at - kWatchLag;
  });
  Moment foundEmpty;
  Moment foundMissing;
  for (const Occupancy& read : timeline.occupancy) {
    if (read.at < story.first->at) continue;
    story.processesAlive = read.populated || populated > read.at;
    foundEmpty = *story.processesAlive ? Moment() : foundEmpty.value_or(read.at);
    foundMissing = read.exists || *story.processesAlive ? Moment() : foundMissing.value_or(read.at);
  }
  if (foundEmpty)
    story.emptied = emptied >= populated && emptied <= foundEmpty && emptied ? emptied : foundEmpty;
  if (foundMissing) story.removed = removed ? std::min(*removed, *foundMissing) : *foundMissing;
  story.partial |= foundMissing && !removed && populated;

  // A sandboxed runtime, or cgroups of a shape not known here: finding nothing then proves nothing.
  if (timeline.events.empty() && story.views.front().pod.phase == PodPhase::Running) {
    story.partial = true;
    if (!story.last->pod.finished() || story.graceSeconds() == 0) story.processesAlive.reset();
  }
}

std::vector<PluginRun> pluginRuns(const Timeline& timeline, const Story& story) {
  std::vector<PluginRun> runs;
  std::map<uint32_t, size_t> running;
  for (const KernelEvent& event : timeline.events) {
    // The runtime repeats DEL long after the pod has gone.
    const bool within = event.at >= story.start && event.at <= story.removed.value_or(BootTime::max());
    if (event.kind == EventKind::PluginStart && event.process && within) {
      running[event.pid()] = runs.size();
      runs.push_back({event.process->comm, event.at});
    } else if (const auto run = running.find(event.pid());
               event.kind == EventKind::PluginExit && run != running.end()) {
      runs[run->second].ended = event.at;
      runs[run->second].status = event.exitStatus.value_or(0);
      running.erase(run);
    }
  }
  return runs;
}

// A DEL is a chain of plugins that stops at the first failure; the next DEL starts from the top.
void readNetwork(const Timeline& timeline, Story& story) {
  auto& runs = story.plugins = pluginRuns(timeline, story);
  for (size_t i = 0, top = 0; i < runs.size(); ++i) {
    const bool failed = runs[i].status != 0;
    const bool endsChain = failed || i + 1 == runs.size() || runs[i + 1].name == runs[top].name;
    if (!endsChain) continue;
    top = i + 1;
    if (failed || !runs[i].ended) continue;
    story.networkDown = runs[i].ended;
    runs.resize(i + 1);
  }
  if (runs.empty() || story.networkDown || !story.removed) return;
  // The runtime forgives some failures.
  story.networkDown = runs.back().ended.value_or(runs.back().started);
  story.partial |= !runs.back().ended;
}

void readStayingObject(Story& story) {
  const auto finished = std::ranges::find_if(story.views, [](const PodSeen& v) { return v.pod.finished(); });
  if (finished == story.views.end()) return;
  story.settled =
      finished->late ? std::min(finished->at, story.removed.value_or(finished->at)) : finished->at;
}

void readDeletedObject(Story& story) {
  if (!story.last->gone) return;
  story.gone = story.last->at;
  if (!story.last->late && story.first->at - kWatchLag <= story.removed.value_or(BootTime::max())) return;
  // It went while the agent was not looking. That time is the agent's, and is billed to nobody.
  if (story.removed) story.gone = std::min(*story.gone, *story.removed);
  for (const PodSeen& view : story.views) {
    if (!view.late && !view.gone && view.at < story.last->at - kWatchLag)
      story.gone = std::max(*story.gone, view.at);
  }
}

void readObject(Story& story) {
  readDeletedObject(story);
  story.settled = story.gone;
  if (story.stoppedByKubelet() && !isDeleting(*story.last)) readStayingObject(story);
}

// In a shutdown pods go in groups by priority, and waiting for its turn is no part of a pod's teardown.
void startAtFirstAction(Story& story) {
  Moment first = earliest(story.firstAction(), story.emptied);
  for (const ContainerStory& container : story.containers) first = earliest(first, container.ended());
  story.start = first.value_or(story.start);
}

bool hasGaps(const Story& story) {
  const bool heardLate = story.first->late || story.last->late || story.start < story.first->at - kWatchLag;
  const bool missedEnding = std::ranges::any_of(story.containers, [](const ContainerStory& c) {
    return (c.emptied && !c.exited) || (c.killed && !c.signalSeen);
  });
  return (heardLate && !story.unannounced()) || missedEnding || story.lostEvents;
}

}  // namespace

Moment ContainerStory::ended() const {
  for (const Moment moment : {oomKilled, killed, exited}) {
    if (moment) return moment;
  }
  return emptied;
}

Moment Story::firstAction() const {
  Moment acted;
  for (const ContainerStory& c : containers) acted = earliest(acted, earliest(c.hookStarted, c.signalled));
  return acted;
}

bool Story::outlivedItsObject() const {
  if (!gone || first->pod.isStatic()) return false;
  return std::ranges::any_of(containers,
                             [&](const ContainerStory& c) { return !c.emptied || *c.emptied > last->at; });
}

std::span<const Inspection> Story::inspectionsIn(BootTime from, BootTime to) const {
  const auto begin = std::ranges::lower_bound(inspections, from, {}, &Inspection::at);
  return {begin, std::ranges::upper_bound(begin, inspections.end(), to, {}, &Inspection::at)};
}

std::optional<Story> readStory(const Timeline& timeline, BootTime now) {
  const PodSeen* leaving = timeline.firstLeaving();
  const PodSeen* orphaned = timeline.firstOrphaned();
  const PodSeen* first = leaving != nullptr ? leaving : orphaned;
  if (first == nullptr) return std::nullopt;
  Story story{.first = first,
              .last = &timeline.views.back(),
              .views = timeline.views,
              .inspections = timeline.inspections,
              .start = first->at};
  readCgroups(timeline, story);
  if (leaving != nullptr) {
    story.deleted = leaving->at;
    readContainers(timeline, now, story);
  }
  // Deleting a mirror pod stops nothing, and a shutdown may not have come to this pod.
  const bool stopping = story.emptied || std::ranges::any_of(story.containers, [](const ContainerStory& c) {
                          return c.signalSeen || c.hookSeen;
                        });
  const bool undeleted = story.stoppedByKubelet() && !isDeleting(*story.last);
  if ((first->pod.isStatic() || undeleted) && !stopping) return std::nullopt;
  if (story.stoppedByKubelet()) startAtFirstAction(story);
  readNetwork(timeline, story);
  readObject(story);
  story.partial |= hasGaps(story);
  if (orphaned != nullptr) {
    story.orphaned = orphaned->at;
    story.start = std::min(story.start, orphaned->at);
  }
  story.complete = story.settled && story.removed;
  story.end = std::max(story.start, story.complete ? std::max(*story.settled, *story.removed) : now);
  return story;
}

}  // namespace ebb::teardown

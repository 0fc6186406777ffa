#include "diagnosis/node/removal.h"

#include <algorithm>

#include "diagnosis/findings/findings.h"

namespace ebb::diagnosis {
namespace {

// The kubelet reports an unstaged volume within 10 s, and a cloud detaches it within a minute.
constexpr Duration kUsualDetach = 2min;
// EC2 can take more than five minutes to end an instance. Real hangs last for hours.
constexpr Duration kUsualShutdown = 10min;
constexpr Duration kHungShutdown = 1h;

// A drainer that ends the machine has stopped waiting for volumes.
bool awaitsVolumes(const NodeFacts& facts) {
  const bool movedOn = facts.claim ? facts.claim->pastVolumes : facts.silent;
  return facts.drainer->waitsForVolumes && !facts.volumes.empty() && !movedOn && !facts.goneAt;
}

Cause asInfo(Cause cause) {
  cause.severity = Severity::Info;
  cause.remedy = Remedy{RemedyKind::NoneRoutine};
  return cause;
}

Facts factsOf(const AttachedVolume& volume, std::optional<Reason> reason = {}) {
  return {.reason = reason,
          .names = {{"volume", volume.attachment.volume}, {"driver", volume.attachment.driver}}};
}

// Describes the volume that is most likely to stay attached.
Cause detachPending(const std::vector<AttachedVolume>& volumes) {
  const AttachedVolume& volume = *std::ranges::max_element(volumes, {}, [](const AttachedVolume& each) {
    return std::tuple(!each.attachment.detachError.empty(), !each.holder.empty(), each.inUse);
  });
  Facts facts = factsOf(volume);
  if (volumes.size() > 1) facts.count = std::ssize(volumes) - 1;
  if (!volume.attachment.detachError.empty()) {
    facts.names["error"] = volume.attachment.detachError;
  } else if (!volume.holder.empty()) {
    facts.names["holder"] = volume.holder;
  } else if (volume.inUse) {
    facts.reason = Reason::VolumeInUse;
  }
  const Cause cause = causeOf(Code::VolumeDetachPending, Basis::Observed, facts, volume.attachment.volume);
  return volume.attachment.detachError.empty() ? asInfo(cause) : cause;
}

// The replacement of a DaemonSet's pod does not need the volume of this node.
std::optional<Cause> goneBeforeUnstaging(const NodeFacts& facts) {
  const auto volume = std::ranges::find_if(
      facts.volumes, [](const AttachedVolume& each) { return each.inUse && !each.heldOnPurpose; });
  if (!facts.goneAt || volume == facts.volumes.end()) return std::nullopt;
  return causeOf(Code::VolumeDetachPending, Basis::Observed, factsOf(*volume, Reason::NotUnstaged));
}

class Removal {
 public:
  Removal(NodeTeardown::Status& status, const NodeFacts& facts, BootTime start, TimeAttributor& attributor)
      : status_(status),
        facts_(facts),
        attributor_(attributor),
        earlierSteps_(std::exchange(status.steps, {})),
        endMs_(std::min(status.nodeGoneMs.value_or(status.durationMs), status.durationMs)),
        deletedMs_(facts.deletedAt ? toMillis(*facts.deletedAt - start) : endMs_) {
    if (!status.phases.empty() && status.phases.front().name == PhaseName::Drain)
      cursorMs_ = status.phases.front().durationMs;
  }

  void run() {
    if (status_.outcome == Outcome::Returned) return;
    detach();
    const bool foreign = std::ranges::any_of(
        facts_.finalizers, [&](const std::string& name) { return !facts_.drainer->ownsFinalizer(name); });
    const bool own = std::ranges::any_of(
        facts_.finalizers, [&](const std::string& name) { return facts_.drainer->ownsFinalizer(name); });
    if (const RemovalStep* earlier = earlierStep(Code::Finalizer); facts_.goneAt && earlier != nullptr) {
      shutdown(earlier->startMs);
      finalizer(earlier->startMs, remembered(Code::Finalizer));
    } else if (facts_.deletedAt && foreign && !own) {
      // The drainer's own finalizer may have held the Node until now.
      const RemovalStep* machine = earlierStep(Code::MachineTerminating);
      shutdown(machine != nullptr ? machine->endMs : deletedMs_);
      finalizer(deletedMs_, finalizerHolds(facts_.finalizers, Reason::NodeEmpty));
    } else if (own && std::chrono::milliseconds(endMs_ - cursorMs_) > kHungShutdown) {
      finalizer(deletedMs_, finalizerHolds(facts_.finalizers, Reason::MachineOverdue));
    } else {
      shutdown(endMs_);
    }
    // The VolumeAttachment that showed this is deleted later.
    auto warning = remembered(Code::VolumeDetachPending, /*unstaged=*/true);
    if (!warning) warning = goneBeforeUnstaging(facts_);
    if (warning) attributor_.attribute(endMs_, endMs_, std::move(*warning));
  }

 private:
  [[nodiscard]] const RemovalStep* earlierStep(Code code) const {
    const auto step = std::ranges::find(earlierSteps_, Extensible(code), &RemovalStep::code);
    return step == earlierSteps_.end() ? nullptr : &*step;
  }

  [[nodiscard]] std::optional<Cause> remembered(Code code, bool unstaged = false) const {
    const auto cause = std::ranges::find_if(status_.causes, [&](const Cause& each) {
      return each.code == code && (!each.pods || each.pods->empty()) &&
             (each.facts.reason == Reason::NotUnstaged) == unstaged;
    });
    return cause == status_.causes.end() ? std::nullopt : std::optional(*cause);
  }

  void add(int64_t toMs, Cause cause) {
    toMs = std::min(toMs, endMs_);
    if (toMs <= cursorMs_) return;
    status_.steps.push_back({cause.code, cursorMs_, toMs});
    cause.ongoing = false;
    attributor_.attribute(std::exchange(cursorMs_, toMs), toMs, std::move(cause));
  }

  // The record remembers the step, because a VolumeAttachment leaves no trace when it is deleted.
  void detach() {
    std::optional<Cause> cause = remembered(Code::VolumeDetachPending);
    const RemovalStep* earlier = earlierStep(Code::VolumeDetachPending);
    int64_t toMs = earlier == nullptr ? 0 : earlier->endMs;
    if (awaitsVolumes(facts_) && earlierStep(Code::MachineTerminating) == nullptr) {
      // A failed detach stays the explanation, even if a retry then succeeds.
      if (Cause now = detachPending(facts_.volumes);
          !cause || !cause->warns() || now.warns() || cause->culprit != now.culprit)
        cause = std::move(now);
      toMs = endMs_;
    } else if (const auto left = std::ranges::find(facts_.volumes, false, &AttachedVolume::heldOnPurpose);
               cause && left != facts_.volumes.end() && (facts_.goneAt || facts_.claim)) {
      cause = causeOf(Code::VolumeDetachPending, Basis::Observed, factsOf(*left, Reason::StillAttached),
                      left->attachment.volume);
    }
    if (!cause) return;
    if (std::chrono::milliseconds(toMs - cursorMs_) > kUsualDetach) {
      cause->severity = Severity::Warning;
      if (cause->remedy) cause->remedy = Remedy{RemedyKind::ReleaseVolume};
    }
    add(toMs, std::move(*cause));
  }

  void shutdown(int64_t toMs) {
    const Drainer& drainer = *facts_.drainer;
    const bool usual = std::chrono::milliseconds(toMs - cursorMs_) <= kUsualShutdown;
    // A node that was only cordoned may have stood empty for any time before somebody ended its machine.
    const bool certain = drainer.begins == Begins::AtMark || drainer.begins == Begins::AtNodeDeletion;
    if (!drainer.endsMachine || (!usual && !certain)) return;
    const bool reported = facts_.claim && facts_.claim->pastVolumes;
    const auto earlier = remembered(Code::MachineTerminating);
    const Cause cause =
        causeOf(Code::MachineTerminating, reported ? Basis::Observed : earlier.value_or(Cause()).basis,
                {.names = {{"drainer", std::string(drainer.name)}}});
    add(toMs, usual ? asInfo(cause) : cause);
  }

  void finalizer(int64_t fromMs, std::optional<Cause> cause) {
    cursorMs_ = std::max(cursorMs_, fromMs);
    if (cause && endMs_ - cursorMs_ >= toMillis(kApiOverdue)) add(endMs_, std::move(*cause));
  }

  NodeTeardown::Status& status_;
  const NodeFacts& facts_;
  TimeAttributor& attributor_;
  std::vector<RemovalStep> earlierSteps_;
  int64_t endMs_;
  int64_t deletedMs_;
  int64_t cursorMs_ = 0;
};

}  // namespace

bool removalIsUnderWay(const NodeFacts& facts) {
  return awaitsVolumes(facts) || (facts.drainer->endsMachine && facts.silent);
}

void explainRemoval(NodeTeardown::Status& status, const NodeFacts& facts, BootTime start,
                    TimeAttributor& attributor) {
  Removal(status, facts, start, attributor).run();
}

}  // namespace ebb::diagnosis

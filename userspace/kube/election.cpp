#include "kube/election.h"

#include <sys/stat.h>
#include <sys/utsname.h>

#include <csignal>

#include <nlohmann/json.hpp>

#include "base/log.h"

namespace ebb::kube {
namespace {

// Returns a prefix that identifies this host, boot and PID namespace. This process can check the PID of any
// holder with the same prefix.
std::string localPrefix() {
  utsname host{};
  ::uname(&host);
  struct stat pids {};
  ::stat("/proc/self/ns/pid", &pids);
  const std::string boot = readFile("/proc/sys/kernel/random/boot_id").value_or("");
  return fmt::format("{}_{}_", host.nodename, hashOf(boot + std::to_string(pids.st_ino)));
}

}  // namespace

std::string processIdentity() { return localPrefix() + std::to_string(::getpid()); }

bool isDeadLocalProcess(std::string_view holder) {
  const std::string prefix = localPrefix();
  const auto pid =
      holder.starts_with(prefix) ? parseInteger<pid_t>(holder.substr(prefix.size())) : std::nullopt;
  return pid && *pid > 0 && ::kill(*pid, 0) != 0 && errno == ESRCH;
}

Election::Election(const Client& client, Ref lease, std::string identity,
                   std::function<bool(std::string_view)> isDead, StringMap annotations)
    : client_(client.withTimeoutNoRetry(kRenewDeadline / 2)),
      lease_(std::move(lease)),
      identity_(std::move(identity)),
      isDead_(std::move(isDead)),
      annotations_(std::move(annotations)) {}

Result<> Election::campaign() {
  const BootTime began = client_.clock().now();
  const auto stored = client_.get(lease_);
  EBB_TRY(orGone(stored));
  const auto lease = stored ? std::optional(parseLease(stored->root())) : std::nullopt;
  if (lease) {
    // Measure the lease duration from when this process saw the Lease change, because its timestamps come
    // from another machine's clock.
    if (std::exchange(seenVersion_, lease->meta.resourceVersion) != lease->meta.resourceVersion) {
      seenChangingAt_ = client_.clock().now();
    }
    const bool expired = began - seenChangingAt_ >= std::chrono::seconds(lease->durationSeconds);
    if (lease->holder != identity_ && !lease->holder.empty() && !expired && !isDead_(lease->holder)) {
      leadsUntil_ = BootTime();
      return {};
    }
  }
  Result<> claimed = claim(identity_, lease ? lease->meta.resourceVersion : "");
  if (claimed.failedWith(Fault::Conflict)) return {};
  const bool noNamespace = !lease && claimed.failedWith(Fault::NotFound);
  if (!claimed && !noNamespace) return claimed;
  if (std::exchange(withoutLease_, noNamespace) != noNamespace && noNamespace) {
    log::warn("namespace {} does not exist, so there is no election until it does; run only one controller",
              lease_.ns);
  }
  leadsUntil_ = began + kRenewDeadline;
  return {};
}

Result<> Election::claim(const std::string& holder, const std::string& resourceVersion) {
  Json lease{{"apiVersion", lease_.resource.apiVersion()},
             {"kind", lease_.resource.kind},
             {"metadata",
              {{"name", lease_.name}, {"resourceVersion", resourceVersion}, {"annotations", annotations_}}},
             {"spec",
              {{"holderIdentity", holder},
               {"leaseDurationSeconds", kLeaseDuration / 1s},
               {"renewTime", formatMicros(client_.clock().wall())}}}};
  const auto written = EBB_TRY(resourceVersion.empty() ? client_.create(lease_.resource, lease, lease_.ns)
                                                       : client_.replace(lease_, lease));
  seenVersion_ = written["metadata"]["resourceVersion"].text();
  seenChangingAt_ = client_.clock().now();
  return {};
}

void Election::resign() {
  if (!leading() || withoutLease_) return;
  leadsUntil_ = BootTime();
  if (const Result<> released = claim("", seenVersion_); !released) {
    log::warn("cannot release the Lease: {}", released.error().message);
  }
}

}  // namespace ebb::kube

#include "kube/credentials.h"

#include <algorithm>

#include "base/bom.h"
#include "base/child.h"
#include "base/files.h"
#include "base/text.h"

namespace ebb::kube {
namespace {

Result<std::string> load(const Material& material) {
  if (material.path.empty()) return material.data;
  return std::string(withoutByteOrderMark(EBB_TRY(readFile(material.path, kMiB))));
}

// Returns when the credential expires, if it does.
Result<std::optional<WallTime>> askPlugin(const ExecPlugin& plugin, Identity& identity,
                                          const std::stop_token& stop) {
  const bool attended = ::isatty(STDIN_FILENO) == 1 || ::isatty(STDERR_FILENO) == 1;
  const auto output =
      outputOf(plugin.command,
               {.limit = attended ? Duration(5min) : Duration(30s), .ownGroup = !attended, .stop = stop});
  if (output.failedWith(Fault::NotFound) && !plugin.installHint.empty()) {
    return fail(Fault::Invalid, "{}. {}", output.error().message, trimmed(plugin.installHint));
  }
  if (!output) return output.error();
  const auto document = json::Document::of(*output);
  const json::View status = document ? (*document)["status"] : json::View();
  if (!status["token"] && !status["clientKeyData"]) {
    return fail(Fault::Invalid, "{} printed no ExecCredential with a token or a key",
                plugin.command.arguments.front());
  }
  identity.token = status["token"].text();
  if (status["clientKeyData"]) {
    identity.certificate = status["clientCertificateData"].text();
    identity.key = status["clientKeyData"].text();
  }
  return parseTime(status["expirationTimestamp"].text());
}

}  // namespace

Result<std::shared_ptr<const Identity>> Credentials::current(const std::stop_token& stop) {
  std::unique_lock lock(mutex_);
  if (!fetched_.wait(lock, stop, [this] { return !fetching_; })) return fail(Fault::Cancelled, "stopped");
  if (identity_ && clock_.now() < expiry_) return identity_;
  fetching_ = true;
  lock.unlock();
  Result<Fresh> fresh = fetch(stop);
  lock.lock();
  fetching_ = false;
  fetched_.notify_all();
  if (fresh.failedWith(Fault::Cancelled)) return fresh.error();
  // Report Unauthorized, so that a caller cannot mistake a missing file for a missing API object.
  if (!fresh)
    return fail(Fault::Unauthorized, "cannot log in to {}: {}", config_.server, fresh.error().message);
  identity_ = std::make_shared<const Identity>(std::move(fresh->identity));
  expiry_ = clock_.now() + fresh->life;
  return identity_;
}

void Credentials::invalidate(const Identity& rejected) {
  const std::scoped_lock lock(mutex_);
  if (identity_ && *identity_ == rejected) identity_.reset();
}

Result<Credentials::Fresh> Credentials::fetch(const std::stop_token& stop) const {
  Fresh fresh;
  Identity& identity = fresh.identity;
  identity.authority = EBB_TRY(load(config_.authority));
  identity.token = EBB_TRY(load(config_.token));
  identity.certificate = EBB_TRY(load(config_.certificate));
  identity.key = EBB_TRY(load(config_.key));
  if (config_.plugin && identity.token.empty()) {
    const auto expires = EBB_TRY(askPlugin(*config_.plugin, identity, stop));
    constexpr std::chrono::microseconds kYear = 365 * 24h;
    fresh.life = expires ? std::clamp(*expires - clock_.wall(), -kYear, kYear) : kYear;
  }
  // The token is sent in an HTTP header, so it must not contain control characters.
  identity.token = printable(trimmed(identity.token));
  return fresh;
}

}  // namespace ebb::kube

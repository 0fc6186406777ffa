// Provides the current credentials for the API server. Tokens and certificates can rotate while the process
// runs.
#pragma once

#include <condition_variable>
#include <memory>
#include <mutex>

#include "base/clock.h"
#include "kube/config.h"

namespace ebb::kube {

struct Identity {
  std::string authority;
  std::string token;
  std::string certificate;
  std::string key;

  bool operator==(const Identity&) const = default;
};

class Credentials {
 public:
  Credentials(const Config& config, const Clock& clock) : config_(config), clock_(clock) {}

  // An exec plugin may run for 30 s, or for 5 minutes on a terminal, where a user may be logging in. Threads
  // that call in the meantime share its result.
  Result<std::shared_ptr<const Identity>> current(const std::stop_token& stop = {});

  // Call this after a 401 reply. It does nothing if another thread has already replaced `rejected`.
  void invalidate(const Identity& rejected);

 private:
  struct Fresh {
    Identity identity;
    Duration life = 1min;
  };

  Result<Fresh> fetch(const std::stop_token& stop) const;

  const Config& config_;
  const Clock& clock_;
  std::mutex mutex_;
  std::condition_variable_any fetched_;
  bool fetching_ = false;
  std::shared_ptr<const Identity> identity_;
  BootTime expiry_;
};

}  // namespace ebb::kube

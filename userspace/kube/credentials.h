// What to show the API server now. Tokens and certificates rotate under a running process.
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

  // A plugin gets 30 s, or 5 minutes where a person may be logging in. Threads that ask meanwhile share
  // its answer.
  Result<std::shared_ptr<const Identity>> current(const std::stop_token& stop = {});

  // After a 401. Nothing happens if another thread has replaced `rejected` already.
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

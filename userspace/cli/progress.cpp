#include "cli/progress.h"

#include <unistd.h>

#include "base/output.h"
#include "base/text.h"

namespace ebb::cli {
namespace {

constexpr Duration kProgressAfter = 1s;
constexpr Duration kProgressEvery = 250ms;
// A line that wraps could not be erased.
constexpr size_t kProgressWidth = 59;

}  // namespace

class Progress::Following final : public kube::Transport {
 public:
  Following(Progress& progress, std::shared_ptr<kube::Transport> inner)
      : progress_(progress), inner_(std::move(inner)) {}

  Result<kube::Response> send(const kube::Request& request, const std::stop_token& stop) override {
    const std::string path = request.path.substr(0, request.path.find('?'));
    std::unique_lock lock(progress_.mutex_);
    progress_.reading_ = path.substr(path.rfind('/') + 1);
    lock.unlock();
    auto response = inner_->send(request, stop);
    lock.lock();
    ++progress_.replies_;
    progress_.awaitsPrompt_ = false;
    return response;
  }

 private:
  Progress& progress_;
  std::shared_ptr<kube::Transport> inner_;
};

Progress::Progress() {
  if (::isatty(STDERR_FILENO) == 1 && environment("TERM") != "dumb")
    thread_ = std::jthread([this](const std::stop_token& stop) { run(stop); });
}

Progress::~Progress() {
  thread_ = {};
  writeError("");
}

std::shared_ptr<kube::Transport> Progress::following(std::shared_ptr<kube::Transport> transport,
                                                     bool mayPrompt) {
  const std::scoped_lock lock(mutex_);
  awaitsPrompt_ = mayPrompt;
  return std::make_shared<Following>(*this, std::move(transport));
}

void Progress::say(std::string activity) {
  const std::scoped_lock lock(mutex_);
  activity_ = std::move(activity);
  reading_.clear();
}

void Progress::run(const std::stop_token& stop) {
  const Clock& clock = systemClock();
  const BootTime began = clock.now();
  for (Duration pause = kProgressAfter; clock.sleep(pause, stop); pause = kProgressEvery) {
    const std::scoped_lock lock(mutex_);
    const std::string line = fmt::format(
        "{}s  {}", toMillis(clock.now() - began) / 1000,
        reading_.empty() ? activity_ : fmt::format("Reading {} (request {})", reading_, replies_ + 1));
    if (!awaitsPrompt_ && !showStatusLine(truncated(printable(line), kProgressWidth))) return;
  }
}

}  // namespace ebb::cli

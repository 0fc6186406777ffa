// Shows on a terminal what a command is doing, if it has printed nothing after a second.
#pragma once

#include <mutex>
#include <thread>

#include "kube/transport.h"

namespace ebb::cli {

class Progress : Immovable {
 public:
  Progress();
  ~Progress() override;

  // Returns a transport that reports its requests here. A credential plugin may need the terminal for a
  // prompt.
  std::shared_ptr<kube::Transport> following(std::shared_ptr<kube::Transport> transport, bool mayPrompt);

  // Says what the command does between its requests.
  void say(std::string activity);

 private:
  class Following;

  void run(const std::stop_token& stop);

  std::mutex mutex_;
  std::string activity_ = "Working";
  std::string reading_;  // the resource of the last request
  size_t replies_ = 0;
  bool awaitsPrompt_ = false;
  std::jthread thread_;
};

}  // namespace ebb::cli

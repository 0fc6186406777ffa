// This process: how it is stopped, and how it ends.
#pragma once

#include <stop_token>
#include <string>
#include <string_view>
#include <thread>

#include "base/handle.h"
#include "base/result.h"

namespace ebb {

// Turns SIGTERM and SIGINT into a stop request. Make it before any other thread.
class StopOnSignal : Immovable {
 public:
  StopOnSignal();
  StopOnSignal(const StopOnSignal&) = delete;
  StopOnSignal(StopOnSignal&&) = delete;
  StopOnSignal& operator=(const StopOnSignal&) = delete;
  StopOnSignal& operator=(StopOnSignal&&) = delete;
  ~StopOnSignal() override;

  [[nodiscard]] std::stop_token token() const { return source_.get_token(); }

 private:
  std::stop_source source_;
  std::jthread waiter_;
};

// Prints an error as one line, and returns the exit status. Being stopped is no failure.
int exitStatus(std::string_view program, const Result<>& result, int failure = 1);

// Empty if unset.
std::string environment(const char* name);

}  // namespace ebb

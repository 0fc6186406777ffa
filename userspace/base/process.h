// Handles this process's stop signals, memory, exit status and environment.
#pragma once

#include <stop_token>
#include <string>
#include <string_view>
#include <thread>

#include "base/clock.h"
#include "base/handle.h"
#include "base/result.h"

namespace ebb {

// Call this first in `main`.
void prepareProcess();

// Turns SIGTERM and SIGINT into a stop request. Create it before starting any other thread.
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

// Gives back free heap and the program's own pages, most of which only its start needed. The pages that it
// still uses return from the page cache.
void releaseUnusedMemory();

Duration threadCpuTime();

// Prints an error as one line, and returns the exit status. A requested stop counts as success.
int exitStatus(std::string_view program, const Result<>& result, int failure = 1);

// Returns empty text if the variable is not set.
std::string environment(const char* name);

}  // namespace ebb

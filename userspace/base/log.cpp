#include "base/log.h"

#include <climits>
#include <mutex>

#include <spdlog/logger.h>
#include <spdlog/sinks/stdout_sinks.h>

#include "base/output.h"
#include "base/text.h"

namespace ebb::log {
namespace {

spdlog::logger& logger() {
  static spdlog::logger instance = [] {
    spdlog::logger made("ebb", std::make_shared<spdlog::sinks::stderr_sink_mt>());
    made.set_pattern("%Y-%m-%dT%H:%M:%S.%eZ %l %v", spdlog::pattern_time_type::utc);
    return made;
  }();
  return instance;
}

spdlog::level::level_enum toSpdlog(Level level) {
  if (level == Level::Debug) return spdlog::level::debug;
  return level == Level::Info ? spdlog::level::info : spdlog::level::warn;
}

}  // namespace

void showDebug(bool show) { logger().set_level(toSpdlog(show ? Level::Debug : Level::Info)); }
bool enabled(Level level) { return logger().should_log(toSpdlog(level)); }

// A log that nobody reads must not stop the program, so its lines are dropped.
void write(Level level, std::string_view message) {
  static std::mutex mutex;
  const std::scoped_lock lock(mutex);
  if (enabled(level) && canWriteError())
    logger().log(toSpdlog(level), truncated(printable(message), PIPE_BUF - 64));
}

}  // namespace ebb::log

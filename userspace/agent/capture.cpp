#include "agent/capture.h"

#include <fcntl.h>
#include <zlib.h>

#include "base/log.h"
#include "base/version.h"
#include "diagnosis/pod/observation_json.h"

namespace ebb::agent {

void Capture::Closer::operator()(gzFile_s* file) const { gzclose(file); }

Result<Capture> Capture::create(const std::string& path, const diagnosis::Thresholds& thresholds) {
  Capture capture;
  capture.path_ = path;
  for (int number = 1; ::access(capture.path_.c_str(), F_OK) == 0; ++number)
    capture.path_ = fmt::format("{}.{}", path, number);
  const int fd = ::open(capture.path_.c_str(), O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0600);
  if (fd < 0) return systemError("create " + capture.path_);
  log::info("capturing to {}", capture.path_);
  capture.file_.reset(gzdopen(fd, "w"));
  capture.writeLine(fmt::format(
      R"({{"format":"{}","version":{},"agent":"{}","overdueWorkloadMs":{},"overduePlatformMs":{}}})",
      diagnosis::kCaptureFormat, diagnosis::kCaptureVersion, kVersion, toMillis(thresholds.workload),
      toMillis(thresholds.platform)));
  return capture;
}

void Capture::write(const Observation& observation) {
  if (file_) writeLine(diagnosis::encodeObservation(observation));
}

void Capture::writeLine(const std::string& line) {
  gzputs(file_.get(), (line + "\n").c_str());
  unflushed_ = true;
}

void Capture::flush() {
  if (!file_ || !std::exchange(unflushed_, false) || gzflush(file_.get(), Z_SYNC_FLUSH) == Z_OK) return;
  log::warn("{}; the capture ends here", systemError("write " + path_).message);
  file_.reset();
}

}  // namespace ebb::agent

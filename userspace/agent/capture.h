// Writes what correlation reads, for `ebb replay`.
#pragma once

#include <memory>

#include "base/result.h"
#include "diagnosis/phases.h"

struct gzFile_s;

namespace ebb::agent {

class Capture {
 public:
  // If the file exists, as after a restart, it takes the first free name of PATH.1, PATH.2 and so on.
  static Result<Capture> create(const std::string& path, const diagnosis::Thresholds& thresholds);

  void write(const Observation& observation);

  // After this the file replays up to here, even if the agent is killed. A failure ends the capture.
  void flush();

 private:
  struct Closer {
    void operator()(gzFile_s* file) const;
  };

  void writeLine(const std::string& line);

  std::string path_;
  std::unique_ptr<gzFile_s, Closer> file_;
  bool unflushed_ = false;
};

}  // namespace ebb::agent

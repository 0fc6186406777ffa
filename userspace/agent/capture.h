// Writes the agent's observations to a capture file, which `ebb replay` reads.
#pragma once

#include <memory>

#include "base/result.h"
#include "diagnosis/phases.h"

struct gzFile_s;

namespace ebb::agent {

class Capture {
 public:
  // If the file exists, for example after a restart, this uses the first free name of PATH.1, PATH.2 and so
  // on.
  static Result<Capture> create(const std::string& path, const diagnosis::Thresholds& thresholds);

  void write(const Observation& observation);

  // Makes everything written so far replayable, even if the agent is killed. A failure ends the capture.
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

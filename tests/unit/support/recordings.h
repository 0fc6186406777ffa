// Reads the compressed captures and sequences that real runs left.
#pragma once

#include <gtest/gtest.h>
#include <zlib.h>

#include <array>

#include "base/files.h"
#include "diagnosis/pod/replay.h"

namespace ebb::testing {

// `path` is below tests/.
inline std::string unzipped(const std::string& path) {
  const Handle<gzFile_s, gzclose> file(gzopen((EBB_SOURCE_DIR "/tests/" + path).c_str(), "r"));
  std::string text;
  std::array<char, 4096> buffer{};
  for (int size = 0; (size = gzread(file.get(), buffer.data(), buffer.size())) > 0;)
    text.append(buffer.data(), static_cast<size_t>(size));
  return text;
}

// Returns the records by their pods' names.
inline std::map<std::string, PodTeardown> replayed(std::string_view capture) {
  diagnosis::Replay replay;
  EXPECT_TRUE(replay.feed(capture));
  std::map<std::string, PodTeardown> records;
  for (const PodTeardown& record : replay.records()) records[record.spec.pod.name] = record;
  return records;
}

// Returns the codes of the causes and then of the harms, such as "SlowHook RequestsCut".
inline std::string codesIn(const TeardownStatus& status) {
  std::vector<std::string> codes;
  const auto add = [&](const auto& finding) {
    if (std::ranges::count(codes, nameOf(finding.code)) == 0) codes.push_back(nameOf(finding.code));
  };
  std::ranges::for_each(status.causes, add);
  std::ranges::for_each(status.harms, add);
  return join(codes, " ");
}

}  // namespace ebb::testing

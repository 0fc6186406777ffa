// Implements `ebb replay`, which diagnoses the teardowns in a capture file.
#include "diagnosis/pod/replay.h"

#include <zlib.h>

#include <array>

#include <nlohmann/json.hpp>

#include "cli/commands.h"
#include "cli/lookup.h"
#include "printers/render.h"

namespace ebb::cli {
namespace {

struct ReplayOptions {
  std::string path;
  std::string format;
};

// Returns what is wrong with the capture if only a part could be read, or else an empty string.
Result<std::string> readInto(diagnosis::Replay& replay, const std::string& path) {
  const Handle<gzFile_s, gzclose> file(gzopen(path.c_str(), "re"));
  if (!file) return systemError("read " + path);
  std::array<char, 65536> buffer;
  Result<> fed;
  for (int size = 0; fed && (size = gzread(file.get(), buffer.data(), buffer.size())) > 0;)
    fed = replay.feed({buffer.data(), static_cast<size_t>(size)});
  const bool whole = fed && replay.finish();
  if (!replay.hasHeader())
    return fail(Fault::Invalid, "{}: {}", path,
                fed ? "this is not a capture from `ebb-agent --capture`, or is cut off in its first line"
                    : fed.error().message);
  if (!fed) return fmt::format("is damaged or too large ({})", fed.error().message);
  int status = Z_OK;
  gzerror(file.get(), &status);
  if (status == Z_OK && whole) return std::string();
  return std::string(status == Z_OK || status == Z_BUF_ERROR ? "is truncated" : "is damaged");
}

Result<int> replay(const ReplayOptions& options) {
  if (options.path.empty()) return fail(Fault::Invalid, "name a file that `ebb-agent --capture` wrote");
  diagnosis::Replay replay;
  const std::string flaw = EBB_TRY(readInto(replay, options.path));
  const std::vector<PodTeardown> records = replay.records();
  Json all = Json::array();
  for (const PodTeardown& record : records) all.push_back(kube::toObject(record));
  const std::vector<ContainerRestart> restarts = replay.restarts();
  for (const ContainerRestart& restart : restarts) all.push_back(kube::toObject(restart));
  printAs(options.format, all, [&](Page& page) {
    for (const PodTeardown& record : records) {
      if (&record != &records.front()) page.line();
      render(PodReport{record}, page);
    }
    for (const ContainerRestart& restart : restarts) {
      if (!page.text().empty()) page.line();
      render(restart, page);
    }
    if (all.empty()) page.line({"The capture contains no teardown."});
  });
  if (!flaw.empty())
    writeError(fmt::format("ebb: {} {}; replayed its first {}\n", printable(options.path), printable(flaw),
                           counted(replay.linesRead(), "line")));
  return 0;
}

}  // namespace

Command replayCommand(Flags& program) {
  auto options = std::make_shared<ReplayOptions>();
  Flags flags = program.command("replay", "Diagnose the teardowns in a capture, without a cluster");
  flags.option("file", options->path, "A file written by `ebb-agent --capture`");
  declareOutput(flags, options->format);
  return {flags, [options](Session& /*session*/) { return replay(*options); }};
}

}  // namespace ebb::cli

#include "tracer/sampled_thread.h"

#include <cstring>

#include "tracer/translate.h"

namespace ebb::tracer {
namespace {

template <class Record>
Record take(std::string_view& bytes) {
  Record record{};
  const std::string_view head = bytes.substr(0, sizeof(record));
  std::memcpy(&record, head.data(), head.size());
  bytes.remove_prefix(head.size());
  return record;
}

// A line has the form "vfs_write+0x1a/0x30 [module]". An address without a name is never passed on, because
// records are read outside the node.
std::vector<std::string> takeStack(std::string_view& bytes) {
  const std::string_view text = bytes.substr(0, bytes.find('\0'));
  bytes.remove_prefix(std::min(text.size() + 1, bytes.size()));
  std::vector<std::string> stack;
  for (const std::string_view line : split(text, "\n"))
    stack.emplace_back(line.starts_with("0x") ? "?" : line.substr(0, line.find('+')));
  return stack;
}

}  // namespace

std::vector<SampledThread> parseThreads(std::string_view bytes) {
  std::vector<SampledThread> threads;
  for (std::string_view rest = bytes; !rest.empty();) {
    SampledThread& thread = threads.emplace_back(SampledThread{take<ebb_thread>(rest)});
    if (thread.has_descriptors != 0)
      thread.descriptors = std::make_shared<const ebb_descriptors>(take<ebb_descriptors>(rest));
    if (thread.has_lookup != 0) thread.lookup = textOf(take<ebb_lookup>(rest).path);
    if (thread.frames != 0) thread.stack = takeStack(rest);
  }
  return threads;
}

}  // namespace ebb::tracer

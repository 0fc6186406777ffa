// What is read from a node: cgroup paths, mount tables, conntrack entries and captures.
#include <algorithm>
#include <cstring>
#include <set>

#include "base/encode.h"
#include "diagnosis/pod/replay.h"
#include "fuzz/invariants.h"
#include "kernel/path_shapes.h"
#include "tracer/conntrack.h"
#include "tracer/hierarchy.h"
#include "tracer/mounts.h"
#include "tracer/translate.h"

namespace ebb::fuzz {
namespace {

// The rules of cgroup_name.h, written as they would be with no verifier to please.
struct Owner {
  ebb_scope scope = EBB_NO_SCOPE;
  std::string pod;
  std::string container;
};

bool cut(std::string_view& name, std::string_view suffix) {
  if (!name.ends_with(suffix)) return false;
  name.remove_suffix(suffix.size());
  return true;
}

std::string cutId(std::string_view& name, size_t length, std::string_view alphabet) {
  if (name.size() < length || name.find_first_not_of(alphabet, name.size() - length) != std::string::npos)
    return "";
  std::string id(name.substr(name.size() - length));
  name.remove_suffix(length);
  return id;
}

std::string podNamedBy(std::string_view name) {
  cut(name, ".slice");
  for (const size_t length : {36U, 32U}) {
    std::string_view rest = name;
    std::string uid = cutId(rest, length, length == 36 ? "0123456789abcdef-_" : "0123456789abcdef");
    std::ranges::replace(uid, '_', '-');
    if (!uid.empty() && (rest == "pod" || rest.ends_with("-pod"))) return uid;
  }
  return "";
}

Owner ownerOf(const Owner& parent, std::string_view name) {
  std::string_view rest = name;
  cut(rest, ".scope");
  const std::string id = cutId(rest, 64, "0123456789abcdef").substr(0, 12);
  if (parent.scope == EBB_POD && !id.empty())
    return rest.ends_with("conmon-") ? Owner() : Owner{EBB_CONTAINER, parent.pod, id};
  if (parent.scope != EBB_NO_SCOPE) return {EBB_NESTED, parent.pod, parent.container};
  if (!id.empty() && (cut(rest, ":cri-containerd:") || cut(rest, ":docker:") || cut(rest, ":crio:")))
    return podNamedBy(rest).empty() ? Owner() : Owner{EBB_CONTAINER, podNamedBy(rest), id};
  return podNamedBy(name).empty() ? Owner() : Owner{EBB_POD, podNamedBy(name)};
}

// As the kernel writes a path in mountinfo.
std::string mangled(std::string_view path) {
  std::string text;
  for (const char c : path)
    text += std::string_view(" \t\n\\").find(c) == std::string::npos ? std::string(1, c)
                                                                     : fmt::format("\\{:03o}", c);
  return text;
}

struct Replayed {
  bool whole = true;
  std::vector<PodTeardown> records;
};

Replayed replayed(std::string_view text, size_t pieceSize) {
  diagnosis::Replay replay;
  bool fed = true;
  for (size_t at = 0; fed && at < text.size(); at += pieceSize)
    fed = replay.feed(text.substr(at, pieceSize)).has_value();
  return {fed && replay.finish(), replay.records()};
}

Result<> checkRecord(const PodTeardown& record) {
  int64_t total = 0;
  for (const Phase& phase : record.status.phases) {
    EBB_HOLDS(phase.durationMs >= 0);
    total += phase.durationMs;
  }
  EBB_HOLDS(total == record.status.durationMs);
  for (const Cause& cause : record.status.causes) EBB_HOLDS(cause.costMs >= 0 && cause.costMs <= total);
  return {};
}

}  // namespace

Result<> checkCgroupPath(std::string_view path) {
  tracer::Cgroup cgroup;
  Owner expected;
  for (const std::string_view name : split(path, "/")) {
    cgroup = tracer::classify(cgroup, name);
    expected = ownerOf(expected, name.substr(0, 255));
    EBB_HOLDS(cgroup.scope == expected.scope);
    if (cgroup.scope == EBB_NO_SCOPE) continue;
    EBB_HOLDS(tracer::textOf(cgroup.identity.pod_uid) == expected.pod);
    EBB_HOLDS(tracer::textOf(cgroup.identity.container) == expected.container);
  }
  return {};
}

Result<> checkMountTable(std::string_view text) {
  std::set<std::string> paths;
  auto depth = std::ssize(text);
  for (const Mount& mount : tracer::mountsOfPod(text, testing::kUid)) {
    EBB_HOLDS(printable(mount.path) == mount.path && mount.path.find(mount.volume) != std::string::npos);
    EBB_HOLDS(paths.insert(mount.path).second);
    EBB_HOLDS(std::ranges::count(mount.path, '/') <= depth);
    depth = std::ranges::count(mount.path, '/');
  }
  // Whatever a workload names a directory, it is one mount, and its own.
  const std::string line =
      fmt::format("1 2 0:3 / /k/pods/{}/{} rw - tmpfs tmpfs rw\n", testing::kUid, mangled(text));
  const auto mounts = tracer::mountsOfPod(line, testing::kUid);
  EBB_HOLDS(mounts.size() == 1 && mounts.front().path == printable(text));
  return {};
}

// A later kernel may add attributes.
Result<> checkConntrackEntry(std::string_view entry) {
  const auto plain = tracer::parseConntrackEntry(entry);
  const auto extended = tracer::parseConntrackEntry(std::string("\5\0\x7f\0x\0\0\0", 8) + std::string(entry));
  EBB_HOLDS(plain.has_value() == extended.has_value());
  if (!plain || !extended) return {};
  EBB_HOLDS(std::memcmp(&plain->flow, &extended->flow, sizeof(ebb_flow)) == 0);
  EBB_HOLDS(plain->expiresIn == extended->expiresIn && plain->expiresIn >= 0s);
  return {};
}

Result<> checkCapture(std::string_view text) {
  const Replayed atOnce = replayed(text, text.size());
  const Replayed inPieces = replayed(text, 1 + text.size() % 97);
  EBB_HOLDS(atOnce.whole == inPieces.whole && atOnce.records.size() == inPieces.records.size());
  for (size_t i = 0; i < atOnce.records.size(); ++i) {
    EBB_HOLDS(json::encode(atOnce.records[i].status) == json::encode(inPieces.records[i].status));
    EBB_TRY(checkRecord(atOnce.records[i]));
  }
  return {};
}

}  // namespace ebb::fuzz

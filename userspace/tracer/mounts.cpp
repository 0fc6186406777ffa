#include "tracer/mounts.h"

#include <algorithm>
#include <cstring>
#include <filesystem>
#include <set>

#include "base/files.h"

namespace ebb::tracer {
namespace {

constexpr size_t kMaxLinksRead = 50'000;
constexpr size_t kMountPoint = 4;  // its field in a line of mountinfo
constexpr size_t kMaxPath = 200;
constexpr std::string_view kBlockVolumes = "plugins/kubernetes.io/csi/volumeDevices/";

// The kubelet's root can be anywhere, but a pod's directory is always <root>/pods/<uid>.
std::optional<std::string_view> belowPodDirectory(std::string_view path, std::string_view podUid) {
  const std::string directory = fmt::format("/pods/{}/", podUid);
  const size_t at = path.find(directory);
  if (at == std::string_view::npos) return std::nullopt;
  return path.substr(at + directory.size());
}

// A pod's directory holds only a link to a raw block volume. Its mounts are below the kubelet's root.
std::optional<std::string_view> blockVolumePath(std::string_view path, std::string_view podUid) {
  const size_t at = path.find(kBlockVolumes);
  if (at == std::string_view::npos || !path.ends_with(podUid)) return std::nullopt;
  return path.substr(at);
}

// mountinfo writes a space as \040.
std::string unescaped(std::string_view field) {
  std::string text;
  while (!field.empty()) {
    const auto octal =
        field.size() > 3 && field[0] == '\\' ? parseInteger<uint8_t>(field.substr(1, 3), 8) : std::nullopt;
    text += octal ? static_cast<char>(*octal) : field.front();
    field.remove_prefix(octal ? 4 : 1);
  }
  return text;
}

// The path has the form volumes/<plugin>/<name>/..., volumeDevices/<plugin>/<name> or
// volume-subpaths/<name>/...
std::string volumeAt(std::string_view path) {
  const auto parts = split(path, "/");
  // It ends with publish/<name>/<uid> or <name>/dev/<uid>.
  if (path.starts_with(kBlockVolumes) && parts.size() == 7)
    return std::string(parts[parts[4] == "publish" ? 5 : 4]);
  const size_t at = path.starts_with("volume-subpaths/") ? 1 : 2;
  return std::string(path.starts_with("volume") && at < parts.size() ? parts[at] : path);
}

std::string linesWith(std::string_view text, std::string_view word) {
  std::string lines;
  if (word.empty()) return lines;
  while (const auto* found =
             static_cast<const char*>(::memmem(text.data(), text.size(), word.data(), word.size()))) {
    const auto at = static_cast<size_t>(found - text.data());
    const size_t begin = text.rfind('\n', at) + 1;
    const size_t end = std::min(text.find('\n', at), text.size() - 1) + 1;
    lines += text.substr(begin, end - begin);
    text.remove_prefix(end);
  }
  return lines;
}

std::string targetOf(const std::filesystem::path& link) {
  std::error_code ignored;
  return std::filesystem::read_symlink(link, ignored).string();
}

std::vector<std::filesystem::path> linksOf(const std::string& process) {
  std::vector<std::filesystem::path> links{process + "/cwd", process + "/root"};
  std::error_code error;
  for (std::filesystem::directory_iterator open(process + "/fd", error), end; !error && open != end;
       open.increment(error)) {
    links.push_back(open->path());
  }
  return links;
}

// Calls `visit(pid, link, target)` for the working directory, the root and the open files of each process.
void forEachLink(const auto& visit) {
  size_t linksRead = 0;
  for (const std::string& name : subdirectories("/proc")) {
    const auto pid = parseInteger<uint32_t>(name);
    if (!pid) continue;
    for (const auto& link : linksOf("/proc/" + name)) {
      if (++linksRead > kMaxLinksRead) return;
      visit(*pid, link, targetOf(link));
    }
  }
}

// Only newer kernels say which connection a descriptor of /dev/fuse serves. On the others, the server is
// known if the node has only one.
std::optional<Process> fuseServer(const std::string& connection) {
  std::set<uint32_t> candidates;
  forEachLink([&](uint32_t pid, const std::filesystem::path& link, const std::string& target) {
    if (target != "/dev/fuse") return;
    const std::string info =
        readFile(fmt::format("/proc/{}/fdinfo/{}", pid, link.filename().string())).value_or("");
    if (const auto served = wordsAfter(info, "fuse_connection:");
        served.empty() || served.front() == connection)
      candidates.insert(pid);
  });
  return candidates.size() == 1 ? std::optional(processNumbered(*candidates.begin())) : std::nullopt;
}

// A file system's functions start with its name: "nfs4" has nfs_getattr, and "fuse.sshfs" has fuse_flush.
bool appearsIn(const std::string& type, const std::vector<std::string>& stack) {
  const std::string name =
      type.starts_with("fuse") ? "fuse" : type.substr(0, type.find_first_of("0123456789"));
  return std::ranges::any_of(stack, [&](const std::string& frame) {
    return frame.starts_with(name + "_") || frame.starts_with(type + "_");
  });
}

void noteHolder(Inspection& pod, std::string_view path, uint32_t pid) {
  const auto below = belowPodDirectory(path, pod.podUid);
  if (!below) return;
  const auto mount =
      std::ranges::find_if(pod.mounts, [&](const Mount& m) { return below->starts_with(m.path + "/"); });
  if (mount != pod.mounts.end() && !mount->holder) mount->holder = processNumbered(pid);
}

}  // namespace

std::vector<MountEntry> parseMountinfo(std::string_view text) {
  std::vector<MountEntry> table;
  for (const std::string_view line : split(text, "\n")) {
    const auto fields = split(line, " ");
    if (fields.size() <= kMountPoint) continue;
    const auto separator = std::ranges::find(fields, "-");
    table.push_back({printable(unescaped(fields[kMountPoint])),
                     fields.end() - separator < 2 ? "" : printable(unescaped(separator[1])),
                     std::string(fields[2].substr(fields[2].find(':') + 1))});
  }
  return table;
}

std::vector<Mount> mountsOfPod(std::string_view mountinfo, std::string_view podUid) {
  const std::vector<MountEntry> table = parseMountinfo(linesWith(mountinfo, podUid));
  std::vector<Mount> mounts;
  std::set<std::string_view> seen;
  for (const MountEntry& entry : table) {
    auto path = belowPodDirectory(entry.point, podUid);
    if (!path) path = blockVolumePath(entry.point, podUid);
    if (path && seen.insert(*path).second) mounts.push_back({volumeAt(*path), std::string(*path)});
  }
  std::ranges::stable_sort(mounts, std::greater{},
                           [](const Mount& mount) { return std::ranges::count(mount.path, '/'); });
  return mounts;
}

void findHolders(std::vector<Inspection>& pods) {
  if (std::ranges::all_of(pods, [](const Inspection& pod) { return pod.mounts.empty(); })) return;
  forEachLink([&](uint32_t pid, const auto& /*link*/, const std::string& target) {
    if (target.find("/pods/") == std::string::npos) return;
    const std::string path = printable(target) + "/";
    for (Inspection& pod : pods) noteHolder(pod, path, pid);
  });
}

std::optional<MountEntry> mountWaitedOn(std::vector<MountEntry> entries, std::string_view path,
                                        const std::vector<std::string>& stack) {
  if (!path.starts_with('/')) {
    std::erase_if(entries, [&](const MountEntry& entry) { return !appearsIn(entry.type, stack); });
    return entries.size() == 1 ? std::optional(entries.front()) : std::nullopt;
  }
  std::optional<MountEntry> deepest;
  for (MountEntry& entry : entries) {
    const bool contains = entry.point == "/" || path == entry.point || path.starts_with(entry.point + "/");
    if (contains && (!deepest || entry.point.size() >= deepest->point.size())) deepest = std::move(entry);
  }
  return deepest;
}

FileInUse fileInUse(const Thread& thread, std::optional<uint32_t> descriptor, const std::string& lookup) {
  const std::string task = fmt::format("/proc/{}/task/{}", thread.process.pid, thread.tid);
  const std::string path =
      descriptor ? printable(targetOf(fmt::format("{}/fd/{}", task, *descriptor))) : lookup;
  FileInUse file{.path = truncated(path, kMaxPath)};
  const auto mount =
      mountWaitedOn(parseMountinfo(readFile(task + "/mountinfo").value_or("")), path, thread.stack);
  if (!mount) return file;
  file.mountPoint = truncated(mount->point, kMaxPath);
  file.type = truncated(mount->type, kMaxPath);
  if (file.type.starts_with("fuse")) file.server = fuseServer(mount->device);
  return file;
}

Process processNumbered(uint32_t pid) {
  return {pid, printable(trimmed(readFile(fmt::format("/proc/{}/comm", pid)).value_or("")))};
}

}  // namespace ebb::tracer

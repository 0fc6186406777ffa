#include "tracer/mounts.h"

#include <algorithm>
#include <filesystem>
#include <set>

#include "base/files.h"

namespace ebb::tracer {
namespace {

constexpr size_t kMaxLinksRead = 50'000;

// The kubelet's root can be anywhere, but a pod's directory is always <root>/pods/<uid>.
std::optional<std::string_view> belowPodDirectory(std::string_view path, std::string_view podUid) {
  const std::string directory = fmt::format("/pods/{}/", podUid);
  const size_t at = path.find(directory);
  if (at == std::string_view::npos) return std::nullopt;
  return path.substr(at + directory.size());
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
  const size_t at = path.starts_with("volume-subpaths/") ? 1 : 2;
  return std::string(path.starts_with("volume") && at < parts.size() ? parts[at] : path);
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

void noteHolder(Inspection& pod, std::string_view path, uint32_t pid) {
  const auto below = belowPodDirectory(path, pod.podUid);
  if (!below) return;
  const auto mount =
      std::ranges::find_if(pod.mounts, [&](const Mount& m) { return below->starts_with(m.path + "/"); });
  if (mount != pod.mounts.end() && !mount->holder) mount->holder = processNumbered(pid);
}

}  // namespace

std::vector<Mount> mountsOfPod(std::string_view mountinfo, std::string_view podUid) {
  constexpr size_t kMountPoint = 4;
  std::vector<Mount> mounts;
  std::set<std::string> seen;
  for (const std::string_view line : split(mountinfo, "\n")) {
    if (line.find(podUid) == std::string_view::npos) continue;
    const auto fields = split(line, " ");
    const auto below =
        fields.size() > kMountPoint ? belowPodDirectory(fields[kMountPoint], podUid) : std::nullopt;
    if (!below) continue;
    const std::string path = printable(unescaped(*below));
    if (seen.insert(path).second) mounts.push_back({volumeAt(path), path});
  }
  std::ranges::stable_sort(mounts, std::greater{},
                           [](const Mount& mount) { return std::ranges::count(mount.path, '/'); });
  return mounts;
}

void findHolders(std::vector<Inspection>& pods) {
  if (std::ranges::all_of(pods, [](const Inspection& pod) { return pod.mounts.empty(); })) return;
  size_t linksRead = 0;
  for (const std::string& name : subdirectories("/proc")) {
    const auto pid = parseInteger<uint32_t>(name);
    if (!pid) continue;
    for (const auto& link : linksOf("/proc/" + name)) {
      if (++linksRead > kMaxLinksRead) return;
      std::error_code ignored;
      const std::string target = std::filesystem::read_symlink(link, ignored).string();
      if (target.find("/pods/") == std::string::npos) continue;
      const std::string path = printable(target) + "/";
      for (Inspection& pod : pods) noteHolder(pod, path, *pid);
    }
  }
}

Process processNumbered(uint32_t pid) {
  return {pid, printable(trimmed(readFile(fmt::format("/proc/{}/comm", pid)).value_or("")))};
}

}  // namespace ebb::tracer

#include "tracer/pins.h"

#include <linux/magic.h>
#include <sys/vfs.h>

#include <filesystem>

#include "base/files.h"
#include "base/log.h"
#include "base/text.h"
#include "ebb/bpf/abi.h"

namespace ebb::tracer {
namespace {

std::string versionDirectory(const std::string& root) {
  return fmt::format("{}/v{}", root, int{EBB_ABI_VERSION});
}

void removeTree(const std::string& path) {
  std::error_code ignored;
  std::filesystem::remove_all(path, ignored);
}

// Removes only the directories that an agent creates, because other programs may also use --pin-dir.
void removeVersions(const std::string& root, const std::string& except = "") {
  for (const std::string& name : subdirectories(root)) {
    const std::string path = fmt::format("{}/{}", root, name);
    if (path != except && name.starts_with('v') && parseInteger<int>(name.substr(1))) removeTree(path);
  }
}

bool isOnBpfFs(const std::filesystem::path& path) {
  struct statfs about {};
  if (::statfs(path.c_str(), &about) == 0) return about.f_type == BPF_FS_MAGIC;
  return errno == ENOENT && path.has_relative_path() && isOnBpfFs(path.parent_path());
}

Result<Fd> lockPins(const std::string& root) {
  auto lock = lockDirectory(root);
  if (lock.failedWith(Fault::Conflict))
    return fail(Fault::Conflict, "another ebb-agent runs on this node (it holds {}); stop it first", root);
  return lock;
}

}  // namespace

Result<> Pins::claim(const std::string& root) {
  if (root.empty()) return {};
  if (!isOnBpfFs(root)) {
    log::warn("{} is not on a BPF file system, so nothing is traced while the agent is down; mount one there",
              root);
    return {};
  }
  EBB_TRY(makeDirectories(root));
  lock_ = EBB_TRY(lockPins(root));
  root_ = root;
  removeVersions(root, versionDirectory(root));
  return {};
}

Result<std::string> Pins::mapDirectory() const {
  EBB_TRY(makeDirectories(versionDirectory(root_)));
  return versionDirectory(root_);
}

Result<std::string> Pins::emptyLinkDirectory() const {
  std::string directory = versionDirectory(root_) + "/links";
  removeTree(directory);
  EBB_TRY(makeDirectories(directory));
  return directory;
}

void Pins::clear() const { removeVersions(root_); }

void Pins::release() {
  if (!held()) return;
  clear();
  ::rmdir(root_.c_str());
  lock_ = {};
}

Result<> purgePins(const std::string& root) {
  const auto lock = lockPins(root);
  if (!lock) return orGone(lock);
  removeVersions(root);
  if (::rmdir(root.c_str()) != 0 && errno != EBUSY) return systemError("remove " + root);
  return {};
}

}  // namespace ebb::tracer

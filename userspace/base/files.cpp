#include "base/files.h"

#include <dirent.h>
#include <fcntl.h>
#include <sys/file.h>

#include <array>
#include <filesystem>

namespace ebb {

Result<std::string> readAll(const Fd& fd, std::string_view name, size_t limit) {
  std::string content;
  std::array<char, 16384> buffer;
  while (true) {
    const ssize_t size = ::read(fd.get(), buffer.data(), buffer.size());
    if (size == 0) return content;
    // A BPF iterator returns EAGAIN when it pauses.
    if (size < 0 && (errno == EINTR || errno == EAGAIN)) continue;
    if (size < 0) return systemError(fmt::format("read {}", name));
    content.append(buffer.data(), static_cast<size_t>(size));
    if (content.size() > limit)
      return fail(Fault::Invalid, "{} is over the limit of {} KiB", name, limit / 1024);
  }
}

Result<std::string> readFile(const std::string& path, size_t limit) {
  const Fd fd(::open(path.c_str(), O_RDONLY | O_CLOEXEC));
  if (!fd) return systemError("read " + path);
  return readAll(fd, path, limit);
}

Result<> writeFile(const std::string& path, std::string_view content) {
  const Fd fd(::open(path.c_str(), O_WRONLY | O_CREAT | O_TRUNC | O_CLOEXEC, 0600));
  if (!fd) return systemError("write " + path);
  while (!content.empty()) {
    const ssize_t size = ::write(fd.get(), content.data(), content.size());
    if (size < 0) return systemError("write " + path);
    content.remove_prefix(static_cast<size_t>(size));
  }
  if (::fsync(fd.get()) != 0 && errno != EINVAL) return systemError("write " + path);
  return {};
}

Result<> makeDirectories(const std::string& path) {
  std::error_code error;
  std::filesystem::create_directories(path, error);
  if (error) return systemError("create " + path, error.value());
  return {};
}

std::vector<std::string> subdirectories(const std::string& path) {
  std::vector<std::string> names;
  const Handle<DIR, ::closedir> directory(::opendir(path.c_str()));
  if (!directory) return names;
  while (const dirent* entry = ::readdir(directory.get())) {
    const std::string_view name = entry->d_name;
    if (entry->d_type == DT_DIR && name != "." && name != "..") names.emplace_back(name);
  }
  return names;
}

Result<Fd> lockDirectory(const std::string& path) {
  Fd fd(::open(path.c_str(), O_RDONLY | O_DIRECTORY | O_CLOEXEC));
  if (!fd) return systemError("open " + path);
  if (::flock(fd.get(), LOCK_EX | LOCK_NB) == 0) return fd;
  if (errno == EWOULDBLOCK) return fail(Fault::Conflict, "{} is in use", path);
  return systemError("lock " + path);
}

}  // namespace ebb

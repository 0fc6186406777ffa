// Reads and writes whole files, and creates, lists and locks directories.
#pragma once

#include <cstddef>
#include <string>
#include <string_view>
#include <vector>

#include "base/handle.h"
#include "base/result.h"

namespace ebb {

inline constexpr size_t kMiB = size_t{1} << 20U;

// Stops reading and fails if the content is longer than `limit`.
Result<std::string> readAll(const Fd& fd, std::string_view name, size_t limit);
Result<std::string> readFile(const std::string& path, size_t limit = 16 * kMiB);

// Creates a file that only its owner can read. The content is on disk when this returns.
Result<> writeFile(const std::string& path, std::string_view content);

Result<> makeDirectories(const std::string& path);

// Returns names, not paths. The result is empty if the directory was removed, as happens with cgroups and in
// /proc.
std::vector<std::string> subdirectories(const std::string& path);

// Locks a directory exclusively until the descriptor is closed. Fails with Conflict if it is already locked.
Result<Fd> lockDirectory(const std::string& path);

}  // namespace ebb

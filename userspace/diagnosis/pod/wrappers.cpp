#include "diagnosis/pod/wrappers.h"

#include <algorithm>

namespace ebb::diagnosis {
namespace {

constexpr auto kShells = std::to_array<std::string_view>({"sh", "ash", "bash", "dash", "ksh", "zsh"});
constexpr auto kOtherWrappers = std::to_array<std::string_view>(
    {"tini", "dumb-init", "catatonit", "docker-init", "supervisord", "npm", "yarn", "su", "sudo"});

}  // namespace

bool isShell(const Process& process) {
  return process.comm.ends_with(".sh") || std::ranges::count(kShells, process.comm) > 0;
}

// npm adds its arguments to its name.
bool isWrapper(const Process& process) {
  return isShell(process) ||
         std::ranges::count(kOtherWrappers, process.comm.substr(0, process.comm.find(' '))) > 0;
}

bool runsAnotherProgram(const Process& parent, const Process& child) {
  return isWrapper(parent) || parent.comm != child.comm;
}

std::vector<const Thread*> childrenOf(const Inspection& inspection, uint32_t pid) {
  std::vector<const Thread*> children;
  for (const Thread& thread : inspection.threads) {
    if (thread.leads() && thread.parent.pid == pid && thread.state != ThreadState::Zombie)
      children.push_back(&thread);
  }
  return children;
}

bool runsPipeline(const Inspection& inspection, uint32_t pid) {
  const auto children = childrenOf(inspection, pid);
  return std::ranges::any_of(children, [&](const Thread* reader) {
    const uint32_t pipe = reader->resources ? reader->resources->inputPipe : 0;
    return pipe != 0 && std::ranges::any_of(children, [&](const Thread* writer) {
             return writer->resources && writer->resources->outputPipe == pipe;
           });
  });
}

}  // namespace ebb::diagnosis

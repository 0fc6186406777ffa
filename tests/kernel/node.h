// A node without Kubernetes: this process makes the cgroups, starts the processes and sends the
// signals, as a kubelet and a runtime would. It must run inside a lab.
#pragma once

#include <fcntl.h>
#include <poll.h>
#include <sys/wait.h>

#include <algorithm>
#include <array>
#include <csignal>
#include <filesystem>
#include <fstream>

#include <gtest/gtest.h>

#include "base/files.h"
#include "kernel/path_shapes.h"
#include "tracer/inspector.h"

namespace ebb::testing {

class Node : public ::testing::Test {
 protected:
  static inline const std::string kPod = "/kubepods/pod" + kUid;
  static inline const std::string kContainer = kPod + "/" + kContainerId;

  void SetUp() override {
    ASSERT_NE(::access("/run/lab", F_OK), -1) << "run this with tests/lab/lab run --no-cluster";
    make("/kubepods");
  }

  void TearDown() override {
    for (const pid_t child : std::exchange(children_, {})) {
      ::kill(child, SIGKILL);
      ::waitpid(child, nullptr, 0);
    }
    tracer.reset();
    while (!made_.empty()) remove(std::string(made_.back()));
  }

  void start(const tracer::Options& options = {}) {
    tracer.reset();
    auto started = tracer::Tracer::start(options, systemClock());
    ASSERT_TRUE(started) << started.error().message;
    tracer = std::move(*started);
    events = tracer->poll();
  }

  void make(const std::string& path) {
    std::string partial;
    for (const std::string_view name : split(path, "/")) {
      partial += fmt::format("/{}", name);
      if (::mkdir(hierarchy.directory(partial).c_str(), 0755) == 0) made_.push_back(partial);
    }
  }

  // Waits for its last process to be gone.
  void remove(const std::string& path) {
    std::erase(made_, path);
    EXPECT_TRUE(eventually([&] {
      return ::rmdir(hierarchy.directory(path).c_str()) == 0 || errno == ENOENT;
    })) << path;
  }

  void removeAllBut(size_t keep) {
    while (made_.size() > keep) remove(std::string(made_.back()));
  }

  // A container's main process, as PID 1 of a namespace unless told otherwise. Returns once it is set up.
  pid_t run(std::vector<std::string> arguments, const std::string& cgroup = kContainer, bool asInit = true) {
    std::array<int, 2> ends{};
    EXPECT_EQ(::pipe2(ends.data(), O_CLOEXEC), 0);
    const Fd output(ends[0]);
    const auto exec = [&] {
      ::dup2(ends[1], STDOUT_FILENO);
      std::vector<char*> pointers(arguments.size() + 1);
      std::ranges::transform(arguments, pointers.begin(), [](std::string& word) { return word.data(); });
      ::execvp(pointers[0], pointers.data());
    };
    const pid_t child = spawn(exec, cgroup, asInit);
    ::close(ends[1]);
    EXPECT_GT(::read(output.get(), ends.data(), sizeof(ends)), 0);
    return child;
  }

  // Runs `body` in a copy of this process, and returns once that is in the cgroup.
  pid_t spawn(const auto& body, const std::string& cgroup = kContainer, bool asInit = true) {
    make(cgroup);
    std::array<int, 2> ends{};
    EXPECT_EQ(::pipe2(ends.data(), O_CLOEXEC), 0);
    const Fd joined(ends[0]);
    const auto child =
        static_cast<pid_t>(::syscall(SYS_clone, SIGCHLD | (asInit ? CLONE_NEWPID : 0), 0, 0, 0, 0));
    if (child == 0) {
      std::ofstream(hierarchy.directory(cgroup) + "/cgroup.procs") << 0;
      ::close(ends[1]);
      body();
      ::_exit(0);
    }
    ::close(ends[1]);
    children_.push_back(child);
    EXPECT_EQ(::read(joined.get(), ends.data(), 1), 0);
    return child;
  }

  void reap(pid_t child) {
    std::erase(children_, child);
    ::waitpid(child, nullptr, 0);
  }

  static std::string workload() {
    return std::filesystem::read_symlink("/proc/self/exe").replace_filename("workload");
  }

  static bool eventually(const auto& condition) {
    for (const BootTime deadline = systemClock().now() + 30s; systemClock().now() < deadline;
         ::poll(nullptr, 0, 2)) {
      if (condition()) return true;
    }
    return false;
  }

  std::vector<KernelEvent> seen(EventKind kind) {
    std::ranges::move(tracer->poll(), std::back_inserter(events));
    std::vector<KernelEvent> matching;
    std::ranges::copy_if(events, std::back_inserter(matching),
                         [&](const KernelEvent& event) { return event.kind == kind; });
    return matching;
  }

  KernelEvent await(EventKind kind) {
    EXPECT_TRUE(eventually([&] { return !seen(kind).empty(); })) << "no " << nameOf(kind);
    return seen(kind).at(0);
  }

  tracer::Hierarchy hierarchy = tracer::Hierarchy::detect("/sys/fs/cgroup").value();
  std::unique_ptr<tracer::Tracer> tracer;
  std::vector<KernelEvent> events;

 private:
  std::vector<std::string> made_;
  std::vector<pid_t> children_;
};

}  // namespace ebb::testing

#include "tracer/daemons.h"

#include <gtest/gtest.h>

#include "unit/support/scratch.h"

namespace ebb::tracer {
namespace {

// A /proc for the arrangements that a lab's node does not have.
class Daemons : public ::testing::Test {
 protected:
  // `states` has one letter for each thread.
  void add(uint32_t pid, const std::string& comm, const std::string& states, uint32_t parent = 1,
           const std::string& pidInPod = "") {
    const auto stat = [&](char state) {
      return fmt::format("{} ({}) {} {} 0 0 0 0 0 0 0 0 0 0 0 0 0 0 0 0 0 {} 0", pid, comm, state, parent,
                         pid);
    };
    proc.write(fmt::format("{}/stat", pid), stat(states.front()));
    for (size_t i = 0; i < states.size(); ++i)
      proc.write(fmt::format("{}/task/{}/stat", pid, pid + i), stat(states[i]));
    proc.write(fmt::format("{}/status", pid), fmt::format("Name:\t{}\nNSpid:\t{}{}\n", comm, pid, pidInPod));
  }

  std::string seenBy(DaemonScanner& scanner) const {
    std::string text;
    for (const Daemon& daemon :
         scanner.daemonsOfPod(scanner.scan(listNodeProcesses(proc.path())), {"c0ffee"}))
      text += fmt::format("{} {} {};", nameOf(daemon.component), daemon.process.pid, nameOf(daemon.state));
    return text;
  }

  testing::Scratch proc;
};

TEST_F(Daemons, OfAPodOrAnotherPodAreNotTheNodes) {
  add(10, "kubelet", "SD");
  add(20, "kubelet", "TT", 1, "\t7");
  add(30, "kubelet", "T", 10);
  add(40, "conmon", "T");
  add(50, "conmon", "T");
  proc.write("40/cmdline", "conmon -c c0ffee123");
  add(60, "x) T (kubelet", "S");
  DaemonScanner scanner(proc.path());
  EXPECT_EQ(seenBy(scanner), "Kubelet 10 Running;Shim 40 Stopped;");
}

TEST_F(Daemons, AreMissingOnlyIfTheyWereSeen) {
  add(10, "crio", "DD");
  DaemonScanner scanner(proc.path());
  EXPECT_EQ(seenBy(scanner), "Runtime 10 Stopped;");
  std::filesystem::remove_all(proc.path() + "/10");
  EXPECT_EQ(seenBy(scanner), "Runtime 10 Missing;");
}

TEST_F(Daemons, OfOneKindInDifferentStatesAreLeftOut) {
  add(10, "containerd", "SS");
  add(20, "containerd", "TT");
  DaemonScanner scanner(proc.path());
  EXPECT_EQ(seenBy(scanner), "");
}

}  // namespace
}  // namespace ebb::tracer

#include "agent/usage/counters.h"

#include <filesystem>

#include <gmock/gmock.h>

#include "base/files.h"

namespace ebb::usage {
namespace {

class Meter : public ::testing::Test {
 public:
  void SetUp() override { ASSERT_NE(::mkdtemp(root.data()), nullptr); }
  void TearDown() override { std::filesystem::remove_all(root); }

  void write(const std::string& path, std::string_view content) const {
    ASSERT_TRUE(makeDirectories(std::filesystem::path(root + path).parent_path()));
    ASSERT_TRUE(writeFile(root + path, content));
  }

  std::string root = ::testing::TempDir() + "ebb-meter-XXXXXX";
};

TEST_F(Meter, TheNodesBusyTimeLeavesOutIdleWaitingAndSteal) {
  write("/stat", "cpu  100 200 300 9000 9000 400 500 9000 0 0\ncpu0 1 1 1 1 1 1 1 1 0 0\n");
  write("/meminfo", "MemTotal:       1000 kB\nMemFree:         100 kB\nMemAvailable:    700 kB\n");
  const Counters node = readNode(root).value();
  EXPECT_EQ(node.cpu, 15s);
  EXPECT_EQ(node.memory, 300 * 1024);
  EXPECT_EQ(node.memory + node.cache, 900 * 1024);
  write("/meminfo", "MemTotal: 1000 kB\n");
  EXPECT_FALSE(readNode(root));
}

TEST_F(Meter, CgroupV2) {
  write("/pod/cpu.stat", "usage_usec 1500\nuser_usec 1000\n");
  write("/pod/memory.stat",
        "anon 9\ninactive_anon 1\nactive_anon 2\ninactive_file 10\nactive_file 20\nunevictable 4\n");
  const tracer::Hierarchy hierarchy(root, "", 0);
  const Counters pod = readCgroups(hierarchy, {"/pod", "/gone"}).value_or(Counters());
  EXPECT_EQ(pod.cpu, 1500us);
  EXPECT_EQ(pod.memory, 7);
  EXPECT_EQ(pod.cache, 30);
  EXPECT_FALSE(readCgroups(hierarchy, {"/gone"}));
}

TEST_F(Meter, CgroupV1CountsWhatIsBelow) {
  for (const std::string path : {"/pod", "/stray"}) {
    write("/cpuacct" + path + "/cpuacct.usage", "1500\n");
    write("/memory" + path + "/memory.stat",
          "active_anon 0\ntotal_inactive_anon 1\ntotal_active_anon 2\ntotal_active_file "
          "20\ntotal_unevictable 4\n");
  }
  const Counters pod = readCgroups({root, "pids", 3}, {"/pod", "/stray"}).value_or(Counters());
  EXPECT_EQ(pod.cpu, 3000ns);
  EXPECT_EQ(pod.memory, 14);
  EXPECT_EQ(pod.cache, 40);
}

TEST(TopCgroups, CountEachProcessOnce) {
  const auto tops = topCgroups({{"u", "c1", "/k/podu/c1"},
                                {"u", "", "/k/podu"},
                                {"u", "c2", "/k/podu:cri:c2"},
                                {"u", "c3", "/elsewhere", BootTime()},
                                {"u", "c4", ""}});
  EXPECT_THAT(tops.at("u"), ::testing::ElementsAre("/k/podu", "/k/podu:cri:c2"));
}

}  // namespace
}  // namespace ebb::usage

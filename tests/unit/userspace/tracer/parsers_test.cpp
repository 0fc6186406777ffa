#include <gtest/gtest.h>
#include <rapidcheck.h>

#include "kernel/path_shapes.h"
#include "tracer/mounts.h"
#include "tracer/programs.h"

#include "tracer/translate.h"

namespace ebb::tracer {
namespace {

using testing::kUid;

Cgroup classifyPath(std::string_view path) {
  Cgroup cgroup;
  for (const std::string_view name : split(path, "/")) cgroup = classify(cgroup, name);
  return cgroup.scope == EBB_NO_SCOPE ? Cgroup() : cgroup;
}

TEST(CgroupNames, EveryKnownShapeIsRead) {
  for (const auto& [path, podUid, container] : testing::pathShapes()) {
    const Cgroup cgroup = classifyPath(path);
    EXPECT_EQ(textOf(cgroup.identity.pod_uid), podUid) << path;
    EXPECT_EQ(textOf(cgroup.identity.container), container) << path;
  }
}

TEST(CgroupNames, NothingThatAWorkloadMakesChangesWhoseItIs) {
  EXPECT_TRUE(rc::check([](const std::string& below) {
    const Cgroup cgroup = classifyPath("/kubepods/pod" + kUid + "/" + testing::kContainerId + "/" + below);
    RC_ASSERT(textOf(cgroup.identity.pod_uid) == kUid && textOf(cgroup.identity.container) == "c0ffee123456");
    RC_ASSERT(classifyPath(below).scope == EBB_NO_SCOPE);
  }));
}

TEST(Mounts, AreThoseBelowThePodsDirectoryDeepestFirst) {
  const std::string pod = "/data/kubelet/pods/" + kUid;
  const auto mounts = mountsOfPod(
      "1 2 0:1 / " + pod + "/volumes/kubernetes.io~csi/pv-1/mount rw - ext4 /dev/x rw\n" + "2 2 0:1 / " +
          pod + "/volumes/kubernetes.io~csi/pv-1/mount/a\\040b\\033 rw - tmpfs tmpfs rw\n" + "3 2 0:1 / " +
          pod + "/volume-subpaths/config/app/0 rw - ext4 /dev/x rw\n" + "4 2 0:1 " + pod +
          "/etc-hosts /elsewhere rw - ext4 /dev/x rw\n",
      kUid);
  ASSERT_EQ(mounts.size(), 3);
  EXPECT_EQ(mounts[0].path, "volumes/kubernetes.io~csi/pv-1/mount/a b\\x1b");
  EXPECT_EQ(mounts[1].volume, "pv-1");
  EXPECT_EQ(mounts[2].volume, "config");
}

TEST(Mounts, AnyTableGivesPrintableNames) {
  EXPECT_TRUE(rc::check([](const std::string& rest) {
    for (const Mount& mount : mountsOfPod(fmt::format("1 2 3 / /pods/{}/{}", kUid, rest), kUid))
      RC_ASSERT(printable(mount.path) == mount.path);
  }));
}

TEST(Mounts, AThreadWaitsOnTheDeepestMountOfItsPathOrTheOnlyOneInItsStack) {
  const auto table = parseMountinfo(
      "1 0 0:1 / / rw - overlay overlay rw\n2 1 0:2 / /data rw shared:1 - nfs4 host:/ rw\n3 1 0:3 / /a\\040b "
      "rw - fuse.s3 s3 rw\n4 1 0:4 / /c rw - fuse.s3 s3 rw\n");
  EXPECT_EQ(mountWaitedOn(table, "/data/x", {}).value().type, "nfs4");
  EXPECT_EQ(mountWaitedOn(table, "/database", {}).value().type, "overlay");
  EXPECT_EQ(mountWaitedOn(table, "/a b/x", {}).value().device, "3");
  EXPECT_EQ(mountWaitedOn(table, "", {"rpc_wait", "nfs_getattr"}).value().point, "/data");
  EXPECT_FALSE(mountWaitedOn(table, "relative", {"fuse_flush"}));
}

TEST(Mounts, IncludeThoseOfRawBlockVolumes) {
  const std::string devices = "1 2 0:1 / /var/lib/kubelet/plugins/kubernetes.io/csi/volumeDevices/";
  const auto mounts = mountsOfPod(
      fmt::format("{0}publish/pv-1/{1} rw\n{0}pv-2/dev/{1} rw\n{0}pv-3/dev/other rw", devices, kUid), kUid);
  ASSERT_EQ(mounts.size(), 2);
  EXPECT_EQ(mounts[0].volume + " " + mounts[1].volume, "pv-1 pv-2");
}

}  // namespace
}  // namespace ebb::tracer

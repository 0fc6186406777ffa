// The files in protobuf/ are the replies of a real API server in both encodings; protobuf/record writes them.
#include "kube/protobuf.h"

#include <gmock/gmock.h>

#include <set>

#include "kube/core.h"
#include "kube/protobuf_schema.h"
#include "unit/support/scripted_api.h"

namespace ebb::kube {
namespace {

std::string recorded(const std::string& name) {
  return readFile(EBB_SOURCE_DIR "/tests/unit/userspace/kube/protobuf/" + name).value();
}

// Keeps the schema's fields. Like the converter, it leaves out empty text.
// NOLINTNEXTLINE(misc-no-recursion): the schema's depth limits it.
Json projected(const Json& object, std::span<const schema::Field> fields, std::set<const void*>& used) {
  Json kept = Json::object();
  for (const schema::Field& field : fields) {
    if (field.type == schema::Inline) kept.update(projected(object, field.members, used));
    const Json value = object.value(field.name, Json());
    if (value.is_null() || value == "") continue;
    used.insert(&field);
    kept[field.name] = field.type == schema::Object ? projected(value, field.members, used) : value;
    if (field.type != schema::Objects) continue;
    for (Json& item : kept[field.name]) item = projected(item, field.members, used);
  }
  return kept;
}

// NOLINTNEXTLINE(misc-no-recursion): the schema's depth limits it.
void expectAllUsed(std::span<const schema::Field> fields, const std::set<const void*>& used) {
  for (const schema::Field& field : fields) {
    EXPECT_TRUE(field.type == schema::Inline || used.contains(&field)) << field.name << " is in no reply";
    expectAllUsed(field.members, used);
  }
}

TEST(Protobuf, GivesEveryFieldOfTheSchemaAsTheServersJsonHasIt) {
  std::set<const void*> used;
  for (const schema::Field& kind : schema::kKinds) {
    const std::string name(kind.name);
    const Json converted = Json::parse(protobufToJson(recorded(name + ".pb")).value());
    const Json expected = projected(Json::parse(recorded(name + ".json")), kind.members, used);
    // JSON leaves out some zeros that protobuf has.
    for (const Json& change : Json::diff(expected, converted))
      EXPECT_TRUE(change["op"] == "add" && change["value"] == false) << change;
  }
  for (const schema::Field& kind : schema::kKinds) expectAllUsed(kind.members, used);
}

TEST(Protobuf, AReplyThatIsCutIsNeverAShorterList) {
  const std::string whole = recorded("PodList.pb");
  for (size_t size = 0; size < whole.size() - 8; size += 97) {
    testing::ScriptedCluster cluster;
    cluster.api->reply(200, whole.substr(0, size));
    EXPECT_TRUE(cluster.client.list(kPods, {.protobuf = true}).failedWith(Fault::Unavailable)) << size;
  }
}

TEST(Protobuf, AnErrorKeepsItsMeaning) {
  testing::ScriptedCluster cluster;
  cluster.api->reply(422, recorded("Status.pb"));
  const auto reply = cluster.client.getPath("/api/v1/pods");
  ASSERT_TRUE(reply.failedWith(Fault::Invalid));
  EXPECT_THAT(reply.error().message, ::testing::HasSubstr("is invalid"));
}

TEST(Protobuf, TextThatIsNotUtf8LeavesTheListReadable) {
  std::string reply = recorded("PodList.pb");
  reply.replace(reply.find("marker"), 6, "\xff\"\\\n\xc3z");
  const auto list = json::Document::of(protobufToJson(reply).value()).value();
  EXPECT_EQ(list["items"].items().at(0)["metadata"]["annotations"]["note"].text(), "\uFFFD\"\\\n\uFFFDz");
}

}  // namespace
}  // namespace ebb::kube

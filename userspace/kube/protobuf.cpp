#include "kube/protobuf.h"

#include <algorithm>

#include <protozero/pbf_reader.hpp>

#include "base/clock.h"
#include "base/json_writer.h"
#include "kube/protobuf_schema.h"
#include "kube/reply.h"

namespace ebb::kube {
namespace {

using protozero::pbf_reader;
using protozero::pbf_wire_type;
using schema::Field;
using schema::Type;

constexpr std::string_view kMagic("k8s\0", 4);
// RFC 3339 has no year after 9999.
constexpr int64_t kLastSecond = 253'402'300'799;

std::string_view bytesOf(pbf_reader& reader) {
  const protozero::data_view view = reader.get_view();
  return {view.data(), view.size()};
}

std::string_view bytesNumbered(uint32_t number, std::string_view message) {
  pbf_reader reader(message.data(), message.size());
  return reader.next(number, pbf_wire_type::length_delimited) ? bytesOf(reader) : "";
}

int64_t integerNumbered(uint32_t number, std::string_view message) {
  pbf_reader reader(message.data(), message.size());
  return reader.next(number, pbf_wire_type::varint) ? reader.get_int64() : 0;
}

bool isArray(Type type) { return type == Type::Texts || type == Type::Integers || type == Type::Objects; }
bool isMap(Type type) { return type == Type::TextMap || type == Type::QuantityMap; }

pbf_wire_type wireTypeOf(Type type) {
  return type == Type::Integer || type == Type::Integers || type == Type::Boolean
             ? pbf_wire_type::varint
             : pbf_wire_type::length_delimited;
}

// NOLINTBEGIN(misc-no-recursion): the schema's depth limits it.
class Converter {
 public:
  void object(std::string_view message, std::span<const Field> fields) {
    out_.open('{');
    members(message, fields);
    out_.close('}');
  }

  std::string take() { return out_.take(); }

 private:
  // Kubernetes writes the items of a repeated field one after another.
  void members(std::string_view message, std::span<const Field> fields) {
    const Field* previous = nullptr;
    for (pbf_reader reader(message.data(), message.size()); reader.next() && out_.size() <= kMaxReplyBytes;) {
      const auto field = std::ranges::find(fields, reader.tag(), &Field::number);
      if (field == fields.end() || reader.wire_type() != wireTypeOf(field->type)) {
        reader.skip();
        continue;
      }
      if (&*field != previous) {
        end(previous);
        begin(*field);
        previous = &*field;
      }
      value(*field, reader);
    }
    end(previous);
  }

  void begin(const Field& field) {
    if (isArray(field.type) || isMap(field.type)) out_.key(field.name).open(isMap(field.type) ? '{' : '[');
  }

  void end(const Field* field) {
    if (field != nullptr && (isArray(field->type) || isMap(field->type)))
      out_.close(isMap(field->type) ? '}' : ']');
  }

  void value(const Field& field, pbf_reader& reader) {
    if (field.type == Type::Integer) return out_.key(field.name).scalar(reader.get_int64());
    if (field.type == Type::Integers) return out_.scalar(reader.get_int64());
    if (field.type == Type::Boolean) return out_.key(field.name).scalar(reader.get_int64() != 0);
    const std::string_view bytes = bytesOf(reader);
    // Protobuf has an empty value where JSON has none.
    if (bytes.empty() && (field.type == Type::Text || field.type == Type::Time)) return;
    switch (field.type) {
      case Type::Time: {
        const std::chrono::seconds time(std::clamp<int64_t>(integerNumbered(1, bytes), 0, kLastSecond));
        return out_.key(field.name).text(formatSeconds(WallTime(time)));
      }
      case Type::IntOrString:
        out_.key(field.name);
        return integerNumbered(1, bytes) == 0 ? out_.scalar(integerNumbered(2, bytes))
                                              : out_.text(bytesNumbered(3, bytes));
      case Type::Object:
        out_.key(field.name);
        return object(bytes, field.members);
      case Type::Objects:
        return object(bytes, field.members);
      case Type::Inline:
        return members(bytes, field.members);
      case Type::Texts:
        return out_.text(bytes);
      case Type::TextMap:
        return out_.key(bytesNumbered(1, bytes)).text(bytesNumbered(2, bytes));
      case Type::QuantityMap:
        return out_.key(bytesNumbered(1, bytes)).text(bytesNumbered(1, bytesNumbered(2, bytes)));
      default:
        return out_.key(field.name).text(bytes);
    }
  }

  json::Writer out_;
};
// NOLINTEND(misc-no-recursion)

}  // namespace

bool isProtobuf(std::string_view reply) { return reply.starts_with(kMagic); }

// After the magic comes a runtime.Unknown, which has the kind in its field 1.2 and the object in field 2.
Result<std::string> protobufToJson(std::string_view reply) try {
  if (!isProtobuf(reply)) return fail(Fault::Invalid, "it is not protobuf");
  reply.remove_prefix(kMagic.size());
  const auto* kind =
      std::ranges::find(schema::kKinds, bytesNumbered(2, bytesNumbered(1, reply)), &Field::name);
  if (kind == std::end(schema::kKinds)) return fail(Fault::Invalid, "it is protobuf of an unexpected kind");
  Converter converter;
  converter.object(bytesNumbered(2, reply), kind->members);
  return converter.take();
} catch (const protozero::exception& error) {
  return fail(Fault::Invalid, "it is not protobuf: {}", error.what());
}

}  // namespace ebb::kube

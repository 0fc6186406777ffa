#include "controller/otlp/settings.h"

#include "base/text.h"
#include "kube/resource.h"

namespace ebb::otlp {
namespace {

// Parses "k1=v1,k2=v2". One bad pair discards them all.
std::optional<StringMap> parsePairs(std::string_view text) {
  StringMap pairs;
  for (const std::string_view pair : split(text, ",")) {
    if (trimmed(pair).empty()) continue;
    const size_t equals = pair.find('=');
    if (equals == std::string_view::npos) return std::nullopt;
    const std::string key = kube::urlDecoded(trimmed(pair.substr(0, equals)));
    const std::string value = kube::urlDecoded(trimmed(pair.substr(equals + 1)));
    // This refuses line breaks and bytes that are not UTF-8.
    if (key.empty() || printable(key + value) != key + value) return std::nullopt;
    pairs[key] = value;
  }
  return pairs;
}

class Reader {
 public:
  explicit Reader(const std::function<std::string(const char*)>& variable) : variable_(variable) {}

  Settings read() {
    if (lowercase(value("OTEL_SDK_DISABLED")) == "true" || lowercase(value("OTEL_TRACES_EXPORTER")) == "none")
      return {};
    readEndpoint();
    if (settings_.collector.server.empty()) return settings_;
    readTransport();
    const auto attributes = parsePairs(value("OTEL_RESOURCE_ATTRIBUTES"));
    if (!attributes) ignore("OTEL_RESOURCE_ATTRIBUTES", "key=value,key=value");
    settings_.resource = attributes.value_or(StringMap());
    if (const std::string name = value("OTEL_SERVICE_NAME"); !name.empty())
      settings_.resource["service.name"] = printable(name);
    settings_.resource.emplace("service.name", "ebbtrace");
    return settings_;
  }

 private:
  [[nodiscard]] std::string value(const std::string& name) const {
    return std::string(trimmed(variable_(name.c_str())));
  }

  // The variable for traces wins over the general one.
  [[nodiscard]] std::string nameOf(const std::string& setting) const {
    const std::string own = "OTEL_EXPORTER_OTLP_TRACES_" + setting;
    return value(own).empty() ? "OTEL_EXPORTER_OTLP_" + setting : own;
  }

  void ignore(const std::string& name, std::string_view expected) {
    settings_.warnings.push_back(fmt::format("{} is ignored, because it must be {}", name, expected));
  }

  void readEndpoint() {
    const std::string name = nameOf("ENDPOINT");
    std::string url = value(name);
    if (url.empty()) return;
    if (!lowercase(url).starts_with("http://") && !lowercase(url).starts_with("https://"))
      return ignore(name, "a URL such as http://collector:4318");
    if (name == "OTEL_EXPORTER_OTLP_ENDPOINT") url += url.ends_with('/') ? "v1/traces" : "/v1/traces";
    settings_.collector = {.server = url, .isApiServer = false};
  }

  void readTransport() {
    kube::Config& collector = settings_.collector;
    if (const std::string protocol = lowercase(value(nameOf("PROTOCOL")));
        !protocol.empty() && protocol != "http/protobuf")
      ignore(nameOf("PROTOCOL"), "http/protobuf; a collector serves that on port 4318");
    const std::string compression = lowercase(value(nameOf("COMPRESSION")));
    settings_.gzip = compression == "gzip";
    if (!settings_.gzip && !compression.empty() && compression != "none")
      ignore(nameOf("COMPRESSION"), "gzip or none");
    if (settings_.gzip) collector.headers.emplace_back("Content-Encoding: gzip");

    const std::string timeout = value(nameOf("TIMEOUT"));
    if (const auto millis = parseInteger<uint32_t>(timeout)) {
      settings_.timeout = *millis == 0 ? Duration(24h) : Duration(std::chrono::milliseconds(*millis));
    } else if (!timeout.empty()) {
      ignore(nameOf("TIMEOUT"), "a number of milliseconds");
    }

    const auto headers = parsePairs(value(nameOf("HEADERS")));
    if (!headers) ignore(nameOf("HEADERS"), "key=value,key=value");
    for (const auto& [key, text] : headers.value_or(StringMap()))
      collector.headers.push_back(fmt::format("{}: {}", key, text));
    collector.authority.path = value(nameOf("CERTIFICATE"));
    collector.certificate.path = value(nameOf("CLIENT_CERTIFICATE"));
    collector.key.path = value(nameOf("CLIENT_KEY"));
  }

  const std::function<std::string(const char*)>& variable_;
  Settings settings_;
};

}  // namespace

Settings readSettings(const std::function<std::string(const char*)>& variable) {
  return Reader(variable).read();
}

}  // namespace ebb::otlp

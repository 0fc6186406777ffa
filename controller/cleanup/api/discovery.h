// Finds the API resource that a rule applies to. It caches the server's replies, so create a new one for each
// scan.
#pragma once

#include "controller/cleanup/model/rules.h"
#include "kube/client.h"

namespace ebb::cleanup {

class Discovery {
 public:
  explicit Discovery(kube::Client client) : client_(std::move(client)) {}

  // Fails with UnknownKind if the cluster does not have the kind now, and with Invalid if the rule does not
  // fit the kind.
  Result<kube::Query> find(const Rule& rule);

 private:
  Result<json::View> read(const std::string& path);
  Result<std::vector<std::string>> versionsOf(const std::string& group);

  kube::Client client_;
  std::map<std::string, json::Document> replies_;
};

}  // namespace ebb::cleanup

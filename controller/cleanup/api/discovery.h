// Finds a rule's objects in the API. It remembers what the server said, so make one for each round.
#pragma once

#include "controller/cleanup/model/rules.h"
#include "kube/client.h"

namespace ebb::cleanup {

class Discovery {
 public:
  explicit Discovery(kube::Client client) : client_(std::move(client)) {}

  // UnknownKind if the cluster lacks the kind for now; Invalid if the rule cannot fit it.
  Result<kube::Query> find(const Rule& rule);

 private:
  Result<json::View> read(const std::string& path);
  Result<std::vector<std::string>> versionsOf(const std::string& group);

  kube::Client client_;
  std::map<std::string, json::Document> replies_;
};

}  // namespace ebb::cleanup

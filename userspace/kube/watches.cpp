#include "kube/watches.h"

namespace ebb::kube {

void Watches::add(ReflectorStore& store, Query query, Need need) {
  watches_.push_back({Reflector(std::move(query), store), need, {}});
}

Result<> Watches::start() {
  for (Watch& watch : watches_) {
    if (watch.thread.joinable()) continue;
    Result<> listed = watch.reflector.list(client_);
    const bool optional = watch.need != Need::Required && listed.failedWith(Fault::UnknownKind);
    if (!listed && !optional) return listed;
    watch.thread = std::jthread([this, &watch](std::stop_token stop) {
      watch.reflector.run(client_.until(std::move(stop)), watch.need == Need::UsuallyAbsent);
    });
  }
  return {};
}

void Watches::stop() { watches_.clear(); }

}  // namespace ebb::kube

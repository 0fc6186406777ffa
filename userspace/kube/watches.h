// Owns the threads that keep stores up to date. Declare it after the stores and after everything that their
// handlers use, so that it stops first.
#pragma once

#include <list>
#include <thread>

#include "kube/store.h"

namespace ebb::kube {

enum class Need : uint8_t {
  Required,
  // A cluster without the kind leaves the store unsynced, until the kind appears.
  IfServed,
  // The same for a kind that most clusters lack. It is looked for seldom, and with no warning.
  UsuallyAbsent,
};

class Watches {
 public:
  explicit Watches(Client client) : client_(std::move(client)) {}

  void add(ReflectorStore& store, Query query, Need need = Need::Required);

  // Lists everything that has been added, in order, and then keeps watching. A program that is starting
  // should report an error from this and exit. Later errors are retried.
  Result<> start();

  void stop();

 private:
  struct Watch {
    Reflector reflector;
    Need need;
    std::jthread thread;
  };

  Client client_;
  std::list<Watch> watches_;
};

}  // namespace ebb::kube

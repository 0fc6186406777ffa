// What must outlive the agent's process: records not yet in the API, and what it knows of its pods.
// One SQLite file, which stock tools can read.
//
// Memory holds the truth and this only follows it. So a full or broken disk is reported, costs what
// a crash would then lose, and stops nothing.
#pragma once

#include <atomic>
#include <initializer_list>
#include <mutex>

#include "base/handle.h"
#include "base/result.h"
#include "ebb/api/observations.h"

struct sqlite3;

namespace ebb::agent {

inline constexpr int kStorageVersion = 1;

class Storage : Immovable {
 public:
  // Fails if another agent has the directory, or a later release wrote the file. Observations of
  // another boot are discarded, since their clock has gone; its records are kept.
  static Result<std::unique_ptr<Storage>> open(const std::string& directory, const std::string& bootId);

  // Oldest first, as objects.
  std::vector<std::string> records();
  void putRecord(const std::string& podUid, const std::string& object);
  void removeRecord(const std::string& podUid);

  std::vector<Observation> observations();
  void append(const Observation& observation);
  void forget(const std::string& podUid);

  // Makes the changes since the last commit outlive this process, all or none.
  void commit();
  // And a loss of power, which takes a wait for the disk.
  void sync();

  // After a failure the file stays as it was at the last commit, and takes no change until `startOver`.
  [[nodiscard]] bool behind() const { return behind_; }
  // Begins a change that empties the file, for the caller to fill from memory. Returns its records
  // if it could not be opened until now.
  std::vector<std::string> startOver();

  // Closes and deletes the file.
  void erase();

 private:
  struct Closer {
    void operator()(sqlite3* database) const;
  };

  Result<> connect();
  Result<> prepare();
  void setAside();
  void commitChanges();
  Result<std::vector<std::string>> execute(const std::string& sql,
                                           std::initializer_list<std::string_view> parameters = {});
  void change(const std::string& sql, std::initializer_list<std::string_view> parameters);
  void reportError(const Error& error);

  std::string directory_;
  std::string bootId_;
  Fd lock_;
  std::atomic<bool> behind_ = false;
  std::mutex mutex_;
  std::unique_ptr<sqlite3, Closer> database_;
  std::string lastError_;
};

// Whether an agent has left its file in the directory.
bool holdsStorage(const std::string& directory);

// Deletes what an agent left in the directory. Refuses while one runs.
Result<> purgeStorage(const std::string& directory);

}  // namespace ebb::agent

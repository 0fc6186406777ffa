// Stores what must survive a restart of the agent: records that are not yet in the API, and observations of
// its pods. The state file is an SQLite database that standard tools can read.
//
// The agent works from memory, and uses the state file only to recover after a restart. If the disk is full
// or broken, the agent logs the error and continues, but a crash then loses the unsaved changes.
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
  // Fails if another agent has locked the directory, or if a later release wrote the file. Observations from
  // an earlier boot are discarded, because their times come from that boot's clock. Records are kept.
  static Result<std::unique_ptr<Storage>> open(const std::string& directory, const std::string& bootId);

  // Returns the records as JSON objects, oldest first.
  std::vector<std::string> records();
  void putRecord(const std::string& name, const std::string& object);
  void removeRecord(const std::string& name);

  std::vector<Observation> observations();
  void append(const Observation& observation);
  void forget(const std::string& podUid);

  // Saves the changes since the last commit atomically, so that they survive a crash of this process.
  void commit();
  // Commits and waits for the disk, so that the changes also survive a power failure.
  void sync();

  // Returns true after a failure. The file then stays at its last commit, and changes are ignored until
  // `startOver`.
  [[nodiscard]] bool behind() const { return behind_; }
  // Begins a transaction that empties the file, which the caller then fills from memory. Returns the file's
  // records if it could not be opened until now.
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

// Returns whether the directory contains a state file.
bool holdsStorage(const std::string& directory);

// Deletes the agent's files from the directory. Fails while an agent is running.
Result<> purgeStorage(const std::string& directory);

}  // namespace ebb::agent

// Holds what is known of common servers. It only sharpens a remedy: every cause, wait and harm is found
// without it.
#pragma once

#include "ebb/api/findings.h"

namespace ebb::diagnosis {

struct ServerInfo {
  std::string_view title;
  std::string_view names;    // of its process, its command or its image; a version may follow
  std::string_view signals;  // on which it stops gracefully, the usual one first
  // These complete "In TITLE, ...". They make it finish its requests or work, and keep idle clients from
  // holding it.
  std::string_view toFinish;
  std::string_view toLeave;
  std::string_view helpers;  // that lose nothing when they are killed
  // This variable of its container makes an init signal only the main process.
  std::pair<std::string_view, std::string_view> signalOnlyMain;
};

// Returns the first server that has one of the words of `text` as its name, or null.
const ServerInfo* serverNamedIn(std::string_view text);

bool isHarmlessHelper(const Process& process);

// Replace the remedy if the server has a better one. `signal` is the stop signal that it got, if that is
// known.
void sharpen(Cause& cause, const ServerInfo& server, const std::string& signal);
void sharpen(Harm& harm, const ServerInfo& server, const std::string& signal);

}  // namespace ebb::diagnosis

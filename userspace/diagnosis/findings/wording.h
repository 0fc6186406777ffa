// Makes every `detail` and `fix`, from a finding's facts and the sentences in this folder's tables. In those
// sentences:
//
//   {count}         is a member of Facts, a key of Facts::names, or a phrase from the table in wording.cpp
//   {waits/waited}  is the first text while the finding is current, and the second after it has ended
//   [a|b]           is the first clause whose facts are all known, or nothing
#pragma once

#include "ebb/api/records.h"

namespace ebb::diagnosis {

// A finding that an earlier or a later release stored keeps its texts, unless this release knows its facts.
void putIntoWords(Cause& cause);
void putIntoWords(Harm& harm);
void putIntoWords(TeardownStatus& status);

// Returns the sentence of `facts.reason`.
std::string sentenceOf(const Facts& facts);

// Returns a text such as "nginx (pid 4711)".
std::string named(const Process& process);

}  // namespace ebb::diagnosis

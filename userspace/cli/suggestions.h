// Finds a name in other namespaces, and the names that resemble it. It reads only what the user may read.
#pragma once

#include "cli/subject.h"

namespace ebb::cli {

// Returns the namespaces in which an object or a record has the subject's name.
std::vector<std::string> namespacesOf(const kube::Client& client, const Subject& subject);

// Returns a sentence that starts with a space, or empty text if the subject is known or nothing resembles it.
std::string suggestionFor(const kube::Client& client, const Subject& subject);

// Adds the suggestion to a NotFound error.
Error withSuggestion(Error error, const kube::Client& client, const Subject& subject);

}  // namespace ebb::cli

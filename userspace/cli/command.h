// Declares what all `ebb` commands share: the subject, the API session, and the output functions.
#pragma once

#include "base/flags.h"
#include "base/output.h"
#include "cli/progress.h"
#include "cli/subject.h"
#include "printers/terminal.h"

namespace ebb::cli {

using printers::Page;
using printers::Row;
using printers::Span;
using printers::Style;

// Holds the arguments of a command that takes an object or a label selector.
struct SubjectFlags {
  std::vector<std::string> words;
  std::string selector;

  void declare(Flags& command);
  [[nodiscard]] bool given() const { return !words.empty() || !selector.empty(); }
};

class Session {
 public:
  void declareFlags(Flags& program);

  // Connects on first use.
  Result<kube::Client> client();

  // Returns the namespace from -n, or else from the kubeconfig's context.
  Result<std::string> ns();
  [[nodiscard]] std::string explicitNamespace() const { return allNamespaces_ ? "" : ns_; }
  // Returns whether -n or -A was given.
  [[nodiscard]] bool namesScope() const { return allNamespaces_ || !ns_.empty(); }
  // Calls `read` for the namespace from -n, or else for all. If that is forbidden, it tries the context's.
  Result<> inReadableNamespaces(const std::function<Result<>(const std::string& ns)>& read);
  // Returns the namespace of ebbtrace itself.
  [[nodiscard]] std::string ownNamespace() const { return ns_.empty() ? "ebb-system" : ns_; }
  // With -A, it finds the one namespace that has the name.
  Result<Subject> subject(const SubjectFlags& flags);

  Progress& progress() { return progress_; }

 private:
  Progress progress_;
  kube::ConfigSources sources_;
  std::string ns_;
  bool allNamespaces_ = false;
  std::string contextNamespace_;
  Duration timeout_{};
  std::optional<kube::Client> client_;
};

// Each command's file defines `Command nameCommand(Flags& program)`, which declares the command and its
// flags.
struct Command {
  Flags flags;
  std::function<Result<int>(Session&)> run;  // returns the exit status
  int failure = 1;                           // the exit status after an error
};

// Declares -o with "text", "json", "yaml" and any `more`.
void declareOutput(Flags& command, std::string& format, const std::vector<std::string>& more = {});

// These functions return no error, because `main` reports it. A command that goes on after it has printed
// should check outputStatus.
void print(std::string_view text);
// Prints the data in `format`, which is "json" or "yaml".
void printData(const Json& data, const std::string& format);
void print(const Page& page);
// Prints what `draw` puts on a page if `format` is "text", and otherwise prints `data`.
void printAs(const std::string& format, const Json& data, const std::function<void(Page&)>& draw);

}  // namespace ebb::cli

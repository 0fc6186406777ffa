// Declares what all `ebb` commands share: the subject, the API session, and the output functions.
#pragma once

#include "base/flags.h"
#include "base/output.h"
#include "cli/terminal.h"
#include "kube/client.h"

namespace ebb::cli {

// Identifies the object named by `pod/NAME`, `po NAME`, `node/NAME` or another of kubectl's spellings.
struct Subject {
  enum class Kind : uint8_t { Pod, Node, Namespace };

  Kind kind = Kind::Pod;
  std::string name;
  std::string ns;  // empty for a node or a namespace

  [[nodiscard]] std::string key() const { return keyOf(ns, name); }
};

// Leaves `ns` empty.
Result<Subject> parseSubject(const std::vector<std::string>& words);

class Session {
 public:
  void declareFlags(Flags& program);

  // Connects on first use.
  Result<kube::Client> client();

  // Returns the namespace from -n, or else from the kubeconfig's context.
  Result<std::string> ns();
  [[nodiscard]] const std::string& explicitNamespace() const { return ns_; }
  // Returns the namespace of ebbtrace itself.
  [[nodiscard]] std::string ownNamespace() const { return ns_.empty() ? "ebb-system" : ns_; }
  Result<Subject> subject(const std::vector<std::string>& words);

 private:
  kube::ConfigSources sources_;
  std::string ns_;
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

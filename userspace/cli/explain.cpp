#include "cli/explain.h"

#include "cli/commands.h"

namespace ebb::cli {

Command explainCommand(Flags& program) {
  struct Options {
    std::vector<std::string> words;
    std::string format;
    colocation::ConfigLocation location;
  };
  const auto options = std::make_shared<Options>();
  Flags flags =
      program.command("explain", "Show how a node's batch capacity is computed, or why a gated pod waits");
  flags.option("subject", options->words, "node/NAME or pod/NAME");
  declareOutput(flags, options->format);
  options->location.declareFlags(flags);
  return {flags, [options](Session& session) -> Result<int> {
            const Subject subject = EBB_TRY(session.subject({options->words}));
            if (subject.kind == Subject::Kind::Pod) return explainPod(session, subject, options->format);
            if (subject.kind != Subject::Kind::Node)
              return fail(Fault::Invalid, "`ebb explain` works only on a pod or a node");
            return explainNode(session, subject, options->location, options->format);
          }};
}

}  // namespace ebb::cli

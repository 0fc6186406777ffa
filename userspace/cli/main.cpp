// This is the entry point of `ebb`. When it is installed as kubectl-ebb, it also runs as `kubectl ebb`.
#include "cli/commands.h"

int main(int argc, char** argv) {
  using namespace ebb;
  using namespace ebb::cli;
  prepareProcess();
  Flags program("ebb", "Explains why a pod or node is slow to delete, with evidence from the kernel.");
  Session session;
  session.declareFlags(program);
  const std::vector<Command> commands{
      whyCommand(program),        listCommand(program),
      verifyCommand(program),     fixCommand(program),
      checkCommand(program),      stuckCommand(program),
      topCommand(program),        reportCommand(program),
      replayCommand(program),     doctorCommand(program),
      explainCommand(program),    staleCommand(program),
      cleanCommand(program),      removeBatchResourcesCommand(program),
      completionCommand(program),
  };
  if (argc > 2 && std::string_view(argv[1]) == "__complete") {
    printCompletions(program, {argv + 2, argv + argc});
    return 0;
  }
  if (const auto status = program.parse(argc, argv))
    return *status != 0 ? *status : exitStatus("ebb", outputStatus());

  for (const Command& command : commands) {
    if (!command.flags.chosen()) continue;
    const Result<int> status = command.run(session);
    const Result<> result = status ? outputStatus() : status.error();
    return result ? *status : exitStatus("ebb", result, command.failure);
  }
  writeError(program.help());
  return 2;
}

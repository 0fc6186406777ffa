# Completion for ebb in fish. Load it with: ebb completion fish | source

function __ebb_candidates
    set --local current (commandline --cut-at-cursor --current-token)
    ebb __complete (commandline --cut-at-cursor --current-process --tokenize)[2..] "$current" 2>/dev/null
end

complete --command ebb --no-files --arguments '(__ebb_candidates)'
complete --command ebb --condition '__fish_seen_subcommand_from replay' --force-files

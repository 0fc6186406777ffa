# shellcheck shell=bash
# Completion for ebb in bash. Load it with: source <(ebb completion bash)

_ebb() {
  # This does not use compgen -W, which would expand names that came from the cluster.
  mapfile -t COMPREPLY < <(ebb __complete "${COMP_WORDS[@]:1:COMP_CWORD}" 2>/dev/null)
  if [[ ${COMPREPLY[0]:-} == */ ]]; then compopt -o nospace 2>/dev/null; fi
  return 0
}

complete -o default -F _ebb ebb

# shellcheck shell=bash
# Completion for ebb in bash, and in zsh after `autoload bashcompinit && bashcompinit`. Commands and
# options are read from --help, so they are always this version's.

# Prints what may follow the given words.
_ebb_candidates() {
  local current=${*: -1} previous=${*: -2:1} commands command word
  commands=$(ebb --help | sed -n '/^Subcommands:/,$s/^  \([a-z][a-z-]*\)\( .*\)\?$/\1/p')
  for word in "${@:1:$#-1}"; do
    if grep -qxF -- "$word" <<<"$commands"; then command=${command:-$word}; fi
  done
  if [[ $previous == -o || $previous == --output ]]; then
    ebb ${command:+"$command"} --help | sed -n 's/.*--output[^{]*{\([^}]*\)}.*/\1/p' | tr , '\n'
  elif [[ $current == -* ]]; then
    { ebb --help && ebb ${command:+"$command"} --help; } | grep '^  -' | grep -oE -- '--[a-z-]+' | sort -u
  elif [[ -z ${command:-} ]]; then
    echo "$commands"
  elif [[ $command =~ ^(why|check|explain)$ ]]; then
    case $current in
    pod/* | node/*) kubectl get "${current%%/*}" --output=name --request-timeout=2s 2>/dev/null ;;
    *) printf '%s\n' pod/ node/ ;;
    esac
  fi
}

_ebb() {
  local candidate current=${COMP_WORDS[COMP_CWORD]}
  COMPREPLY=()
  # Not compgen -W, which would expand names that came from the cluster.
  while read -r candidate; do
    if [[ $candidate == "$current"* ]]; then COMPREPLY+=("$candidate"); fi
  done < <(_ebb_candidates "${COMP_WORDS[@]:1:COMP_CWORD}")
  if [[ ${COMPREPLY[0]:-} == */ ]]; then compopt -o nospace 2>/dev/null; fi
  return 0
}

complete -o default -F _ebb ebb

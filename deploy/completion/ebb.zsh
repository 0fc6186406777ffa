#compdef ebb
# Completion for ebb in zsh. Load it after compinit with: source <(ebb completion zsh)

_ebb() {
  local -a found=(${(f)"$(ebb __complete "${(@)words[2,CURRENT]}" 2>/dev/null)"})
  (($#found)) || { _files; return; }
  compadd -S '' -- ${(M)found:#*/}
  compadd -- ${found:#*/}
}

if [[ $funcstack[1] == _ebb ]]; then _ebb "$@"; else compdef _ebb ebb; fi

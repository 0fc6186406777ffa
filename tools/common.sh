# shellcheck shell=bash
# Defines the settings and functions that all of the project's scripts use.

set -euo pipefail
shopt -s inherit_errexit nullglob

repo=$(realpath "$(dirname "${BASH_SOURCE[0]}")/..")
EBB_BUILD=$(realpath -m "${EBB_BUILD:-$repo/build}")
EBB_BIN=$(realpath -m "${EBB_BIN:-$EBB_BUILD/bin}")
export EBB_BUILD EBB_BIN PYTHONDONTWRITEBYTECODE=1
# Every wait is multiplied by this factor. Increase it for slow machines, such as emulated ones.
export EBB_PATIENCE=${EBB_PATIENCE:-1}

# Debian keeps bpftool off an ordinary user's PATH.
[[ :$PATH: == *:/usr/sbin:* ]] || PATH+=:/usr/sbin

say() { echo "${0##*/}: $*" >&2; }

die() {
  say "$@"
  exit 1
}

is_root() { ((EUID == 0)); }

# pause MILLISECONDS
pause() { sleep "$(($1 * EBB_PATIENCE))e-3"; }

# retry SECONDS COMMAND...: repeats COMMAND until it succeeds, and fails when the time is up.
retry() {
  local deadline=$((SECONDS + $1 * EBB_PATIENCE))
  until "${@:2}"; do
    ((SECONDS < deadline)) || return 1
    pause 100
  done
}

# Prints the Debian mirror that this machine uses.
debian_mirror() {
  apt-get -qq update >&2
  # shellcheck disable=SC2016 # apt expands it
  apt-get indextargets --format '$(REPO_URI)' 'Label: Debian' | sed -n 1p
}

# shellcheck shell=bash
# shellcheck disable=SC2154 # common.sh sets `cache`
# Fetches Debian packages of any release and architecture. It keeps a sources list and an apt state of its own in
# the cache, so it installs nothing and needs no root. apt checks the signatures as usual.

# mirror_of LABEL: prints this machine's mirror of the archive with that label, or nothing.
mirror_of() {
  # shellcheck disable=SC2016 # apt expands it
  apt-get indextargets --format '$(REPO_URI)' "Label: $1" | sed -n 1p
}

debian_mirror() {
  [[ $(mirror_of Debian) ]] || apt-get -qq update >&2
  mirror_of Debian | grep . || die "apt has no Debian mirror; run 'sudo apt-get update' on Debian 12 or 13"
}

# use_debian RELEASE ARCHITECTURE: sets `apt` to an apt-get command for that release, and updates its lists.
use_debian() {
  local state=$cache/apt/$1-$2 key=signed-by=/usr/share/keyrings/debian-archive-keyring.gpg mirror security
  mirror=$(debian_mirror)
  security=$(mirror_of Debian-Security)
  mkdir -p "$state"/{lists,archives}/partial
  : >"$state/status"
  printf "%s [$key] $mirror $1 main\n" deb deb-src >"$state/sources.list"
  if [[ ! $security ]]; then
    say "warning: apt has no source of Debian's security updates, so these packages lack the newest ones"
  elif [[ $1 != bullseye ]]; then # Debian 11 has left the security archive.
    printf "%s [$key] $security $1-security main\n" deb deb-src >>"$state/sources.list"
  fi
  apt=(apt-get -qq -o Dir::Etc::SourceList="$state/sources.list" -o Dir::Etc::SourceParts=/dev/null
    -o Dir::Etc::PreferencesParts=/dev/null -o Dir::State="$state" -o Dir::State::status="$state/status"
    -o Dir::Cache="$state" -o APT::Architecture="$2" -o APT::Architectures="$2" -o APT::Default-Release=
    -o Acquire::Languages=none -o Acquire::Retries=3 -o APT::Sandbox::User="$(id --user --name)")
  "${apt[@]}" update
}

# unpack PACKAGE...: unpacks the packages into ./root, and adds them to ./packages.txt.
unpack() {
  "${apt[@]}" download "$@"
  unpack_downloads
}

unpack_with_dependencies() {
  mkdir partial
  "${apt[@]}" -o Dir::Cache::archives="$PWD" --download-only --no-install-recommends install "$@" >/dev/null
  rm -r partial lock
  unpack_downloads
}

unpack_downloads() {
  local package
  for package in *.deb; do
    dpkg --extract "$package" root
    dpkg-deb --show "$package" >>packages.txt
    rm "$package"
  done
}

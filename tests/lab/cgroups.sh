# shellcheck shell=bash
# A lab's cgroups: one for each node in each hierarchy, below the caller's own, listed in the file `cgroups` of its folder.

is_cgroup_v2() { [[ -e /sys/fs/cgroup/cgroup.controllers ]]; }

# Prints, for each hierarchy, its controllers as /proc names them, its mount point and the caller's cgroup.
hierarchies() {
  local controllers path name
  while IFS=: read -r _ controllers path; do
    name=${controllers#name=}
    if ! is_cgroup_v2; then
      [[ ! -d /sys/fs/cgroup/${name:=unified} ]] || echo "${controllers:-v2} /sys/fs/cgroup/$name ${path%/}"
    elif [[ -z $controllers ]]; then
      echo "v2 /sys/fs/cgroup ${path%/}"
    fi
  done <"/proc/self/cgroup"
}

# On cgroup v2 a cgroup that holds processes cannot pass controllers down, and a login session's always does.
# So where systemd owns the tree, the detached command gets a scope of its own in the caller's slice.
detach() {
  local slice
  if is_cgroup_v2 && [[ -d /run/systemd/system ]]; then
    slice=$(grep -oP '^0::(/[^/]+\.slice)*/\K[^/]+\.slice' /proc/self/cgroup || echo system.slice)
    LAB_DELEGATED=1 setsid --fork systemd-run --quiet --collect --scope --slice="$slice" -p Delegate=yes "$@"
  else
    setsid --fork "$@"
  fi
}

# pass_controllers_down CGROUP: moves the caller to a leaf of CGROUP, which frees it to have busy children.
pass_controllers_down() {
  mkdir "$1/system"
  echo 0 >"$1/system/cgroup.procs"
  sed -E 's/[a-z_]+/+&/g' "$1/cgroup.controllers" >"$1/cgroup.subtree_control"
}

create_cgroups() {
  local lab=$1 mounts controllers mount own node cgroup
  mounts=$(hierarchies)
  echo "$mounts" >"$lab/hierarchies"
  while read -r controllers mount own; do
    [[ -z ${LAB_DELEGATED:-} ]] || pass_controllers_down "$mount$own" || return
    for node in $(<"$lab/nodes"); do
      cgroup=$mount$own/ebb-lab-${lab##*/}.$node
      mkdir "$cgroup" || return
      echo "$cgroup" >>"$lab/cgroups"
      if [[ ,$controllers, == *,cpuset,* ]]; then
        cat "$mount$own/cpuset.cpus" >"$cgroup/cpuset.cpus"
        cat "$mount$own/cpuset.mems" >"$cgroup/cpuset.mems"
      fi
    done
  done <<<"$mounts"
  if is_cgroup_v2 && [[ $LAB_PARTS == node ]] && ! grep -qw memory "$cgroup/cgroup.controllers"; then
    say "$mount$own passes no controllers down; list cpu, cpuset, memory and pids in its cgroup.subtree_control"
    return 1
  fi
}

# cgroups_of LAB NODE
cgroups_of() { grep "\.$2\$" "$1/cgroups"; }

# enter_cgroup_root LAB NODE
enter_cgroup_root() {
  local cgroup
  while read -r cgroup; do echo 0 >"$cgroup/cgroup.procs"; done <<<"$(cgroups_of "$@")"
}

# Puts the caller where the daemons of node-a are.
join_cgroups() {
  if is_cgroup_v2; then
    echo 0 >"$(cgroups_of "$1" node-a)/system/cgroup.procs"
  else
    enter_cgroup_root "$1" node-a
  fi
}

# Run inside the cgroup namespace, where each hierarchy's root is the node's cgroup.
mount_cgroups() {
  local controllers mount alias
  if grep -qx 'v2 /sys/fs/cgroup .*' "$1/hierarchies"; then
    mount -t cgroup2 cgroup2 /sys/fs/cgroup
    return
  fi
  mount -t tmpfs -o mode=755 tmpfs /sys/fs/cgroup
  while read -r controllers mount _; do
    case $controllers in
    v2) mount --mkdir -t cgroup2 cgroup2 "$mount" ;;
    name=*) mount --mkdir -t cgroup -o "none,$controllers" cgroup "$mount" ;;
    *) mount --mkdir -t cgroup -o "$controllers" cgroup "$mount" ;;
    esac
    if [[ $controllers == *,* ]]; then
      for alias in ${controllers//,/ }; do ln -s "$controllers" "/sys/fs/cgroup/$alias"; done
    fi
  done <"$1/hierarchies"
}

remove_cgroups() {
  local cgroup state status=0
  [[ -e $1/cgroups ]] || return 0
  while read -r cgroup; do
    [[ -d $cgroup ]] || continue
    # A task in the v1 freezer outlasts SIGKILL.
    while read -r state; do echo THAWED >"$state"; done < <(find "$cgroup" -name freezer.state)
    find "$cgroup" -depth -type d -delete 2>/dev/null || status=1
  done <"$1/cgroups"
  return $status
}

remove_lab() { retry 45 remove_cgroups "$1" && rm -rf "$1"; }

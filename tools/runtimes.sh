# shellcheck shell=bash
# shellcheck disable=SC2154 # tools/fetch and debian.sh set `repo`, `native` and `apt`
# Prepares the container runtimes for `tools/fetch runtime NAME`, in the current folder.

# Debian has version 2 only in its testing release, which Debian 12's archive key also signs. That release keeps no
# older version to pin, and may come to need a newer C library than this machine has.
fill_containerd_2() {
  unpack_programs forky containerd
  [[ $(./containerd --version) == *" 2."* ]] ||
    die "forky's $(<packages.txt) is not a version 2 that runs here; try a lab with --runtime containerd-1.7"
}

# Debian has runsc, but leaves out its shim for containerd. So the shim is built from Debian's sources.
fill_gvisor() {
  unpack_programs trixie runsc
  export GOROOT=$PWD/root/usr/lib/go-1.24 GOPATH=$PWD/root/usr/share/gocode GOCACHE=$PWD/root/cache GO111MODULE=off
  local gvisor=$GOPATH/src/gvisor.dev/gvisor
  use_debian bookworm "$native"
  unpack_with_dependencies golang-github-{containerd-containerd,cenkalti-backoff,mohae-deepcopy,google-btree}-dev \
    golang-golang-x-time-dev
  rm -rf "$GOPATH"/src/golang.org/x/{exp,sys}
  use_debian trixie "$native"
  unpack golang-1.24-{go,src} golang-gvisor-gvisor-dev golang-golang-x-{exp,sys}-dev
  "${apt[@]}" source --only-source --tar-only --download-only golang-gvisor-gvisor
  tar --extract --file ./*.orig.tar.gz --strip-components=1 --directory "$gvisor" --wildcards '*/shim'
  # The shim was written for containerd 1.4, and these three functions are different in 1.6.
  sed -i -E 's/CopyConsole\(ctx, console,/& "",/; s/CopyConsole\(ctx context.Context, [^,]*,/& _,/' "$gvisor"/pkg/shim/*/*.go
  sed -i -E 's/shim.SetScore/shim.AdjustOOMScore/
    s/(StartShim\(ctx context.Context), .*\{/\1, o shim.StartOpts) (string, error) {\nid, containerdBinary, containerdAddress := o.ID, o.ContainerdBinary, o.Address/
    ' "$gvisor/pkg/shim/service.go"
  # Debian's copy of this file is empty. The shim never runs it, but looks for this symbol when it starts.
  cc -shared -x c - -o "$gvisor/pkg/sentry/loader/vdsodata/vdso_$native.so" <<<'void __kernel_rt_sigreturn(void) {}'
  CGO_ENABLED=0 "$GOROOT/bin/go" build -o containerd-shim-runsc-v1 gvisor.dev/gvisor/shim
  rm -r root ./*.orig.tar.gz
}

# fill_runc PROGRAM VERSION. It looks for its libraries where it was installed, but `cached` renames that folder.
# LD_LIBRARY_PATH would not do, because runc starts itself again without its environment.
fill_runc() {
  need_conda_env "$1==$2"
  "$repo/tools/packages" runtimes
  patchelf --force-rpath --set-rpath "${PWD%.part}/env/lib" --output runc "env/bin/$1"
  chmod +x runc
}

# fill_runtime NAME
fill_runtime() {
  case $1 in
  containerd-2) fill_containerd_2 ;;
  containerd-1.6) unpack_programs bookworm containerd ;;
  containerd-1.7) unpack_programs trixie containerd ;;
  gvisor) fill_gvisor ;;
  crun) fill_runc crun 1.27 ;;
  runc-1.4) fill_runc runc 1.4.1 ;;
  *) die "there is no runtime named $1" ;;
  esac
}

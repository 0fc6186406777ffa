# shellcheck shell=bash
# shellcheck disable=SC2154 # common.sh sets `repo`, and debian.sh sets `apt`
# Prepares the static libraries that the programs link, for one architecture, as a prefix for CMAKE_PREFIX_PATH.

# They all come from one Debian release, so that ebbtrace has the same libraries whichever release builds it.
library_release=bookworm

# Debian ships a static library in each package of the first line. The second has only headers, and the third is
# for the tests.
library_packages=(libbpf-dev libelf-dev libsqlite3-dev libssl-dev libyaml-cpp-dev zlib1g-dev
  libcli11-dev libexpected-dev libprotozero-dev nlohmann-json3-dev
  libgmock-dev libgtest-dev librapidcheck-dev)

# Each row has a Debian source package and its CMake options. Debian has no static build of these, except of curl,
# and that one needs some thirty other libraries.
library_sources() {
  echo curl -D{HTTP_ONLY,CURL_USE_OPENSSL}=ON -DCURL_CA_{BUNDLE,PATH}=none \
    -DCURL_DISABLE_{ALTSVC,COOKIES,DOH,HSTS,NETRC,NTLM,OPENSSL_AUTO_LOAD_CONFIG}=ON \
    -D{BUILD_CURL_EXE,ENABLE_MANUAL,USE_LIBIDN2}=OFF -DCURL_{USE_LIBPSL,USE_LIBSSH2,ZLIB}=OFF
  echo fmtlib -DFMT_{DOC,TEST}=OFF
  echo spdlog -DSPDLOG_FMT_EXTERNAL=ON -DSPDLOG_BUILD_EXAMPLE=OFF -DCMAKE_UNITY_BUILD=ON
  echo simdjson
  echo prometheus-cpp -D{ENABLE_PULL,ENABLE_PUSH,ENABLE_TESTING,USE_THIRDPARTY_LIBRARIES}=OFF -DCMAKE_UNITY_BUILD=ON
  echo cpp-httplib -DHTTPLIB_COMPILE=ON -DHTTPLIB_USE_{OPENSSL,ZLIB,BROTLI}_IF_AVAILABLE=OFF
}

# Prints what the result depends on, apart from the versions that Debian has at the time.
library_inputs() { cat "$repo/tools/libraries.sh" && "$(triplet_of "$1")-g++" -dumpfullversion; }

# build_library TRIPLET SOURCE [CMAKE_OPTION...]
build_library() {
  local prefix=$PWD flags="-O2 -ffunction-sections -fdata-sections -fstack-protector-strong -D_FORTIFY_SOURCE=2"
  mkdir "$2"
  (
    cd "$2" || exit
    "${apt[@]}" source --only-source "$2"
    source=$(echo */)
    cmake -S "$source" -B build -G Ninja --no-warn-unused-cli -DCMAKE_SYSTEM_{NAME=Linux,PROCESSOR="${1%%-*}"} \
      -DCMAKE_{C_COMPILER="$1-gcc",CXX_COMPILER="$1-g++",BUILD_TYPE=Release,POSITION_INDEPENDENT_CODE=ON} \
      -DCMAKE_{C,CXX}_FLAGS_RELEASE="$flags -DNDEBUG" -DBUILD_{SHARED_LIBS,TESTING}=OFF \
      -DCMAKE_{INSTALL_PREFIX,PREFIX_PATH}="$prefix" -DCMAKE_INSTALL_LIBDIR=lib "${@:3}"
    cmake --build build --parallel "$(nproc)" --target install
    cp "$source/debian/copyright" "../notices/licenses/$2"
    sed -n "1s/ (\([^)]*\)).*/\t\1/p" "$source/debian/changelog" >>../packages.txt
  ) &>"$2.log" </dev/null &
  wait $! || die "$2 did not build:"$'\n'"$(tail --lines=30 "$2.log")"
  rm -r "$2" "$2.log"
}

# Debian's own build of cpp-httplib has this file, but a build with CMake does not write it.
httplib_pkg_config() {
  cat <<END
prefix=$PWD
Name: cpp-httplib
Description: An HTTP server and client
Version: $(sed -n 's/^cpp-httplib\t//p' packages.txt)
Cflags: -I\${prefix}/include
Libs: -L\${prefix}/lib -lhttplib
END
}

# fill_libraries ARCHITECTURE
fill_libraries() {
  local triplet row notice
  triplet=$(triplet_of "$1")
  use_debian $library_release "$1"
  unpack "${library_packages[@]}"
  mkdir -p lib/"$triplet"/cmake share notices/licenses
  mv root/usr/include .
  cp -r "include/$triplet/." include
  mv root/usr/share/cmake share
  # When CMake cross-compiles, it does not look for pkg-config's files in the architecture's folder.
  mv root/usr/lib/"$triplet"/pkgconfig lib
  mv root/usr/lib/"$triplet"/*.a "lib/$triplet"
  mv root/usr/lib/"$triplet"/cmake/{GTest,rapidcheck} "lib/$triplet/cmake"
  # The programs also contain this machine's C and C++ libraries.
  for notice in root/usr/share/doc/*/copyright /usr/share/doc/{libc6,libstdc++6}/copyright; do
    cp "$notice" "notices/licenses/$(basename "${notice%/*}")"
  done
  rm -r root
  while read -ra row; do build_library "$triplet" "${row[@]}"; done < <(library_sources)
  httplib_pkg_config >lib/pkgconfig/cpp-httplib.pc
  mv packages.txt notices
  # This folder will be renamed.
  # shellcheck disable=SC2016 # pkg-config expands it
  sed -i -E 's,^(\w+)=(/usr|/.*\.part),\1=${pcfiledir}/../..,' lib/pkgconfig/*.pc
  # It names archives by their whole path. CMake reads curl's package configuration instead.
  rm lib/pkgconfig/libcurl.pc
}

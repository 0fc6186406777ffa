# Finds the libraries, and declares the target lib::NAME for each. They can be the system's, or lie under a prefix in
# CMAKE_PREFIX_PATH, such as the static ones that `./run` prepares.
find_package(PkgConfig REQUIRED)
find_program(BPF_CLANG NAMES clang-16 clang-19 clang REQUIRED)
find_program(BPFTOOL bpftool PATHS /usr/sbin REQUIRED)

function(ebb_declare_dependency name target description debian_package)
  if(TARGET ${target})
    add_library(lib::${name} ALIAS ${target})
  else()
    set_property(GLOBAL APPEND_STRING PROPERTY EBB_MISSING "  ${description} (on Debian: ${debian_package})\n")
  endif()
endfunction()

function(ebb_find_package name package target debian_package)
  find_package(${package} QUIET)
  ebb_declare_dependency(${name} ${target} "the CMake package ${package}" ${debian_package})
endfunction()

function(ebb_find_module name module debian_package)
  pkg_check_modules(${name} QUIET IMPORTED_TARGET ${module})
  ebb_declare_dependency(${name} PkgConfig::${name} "the pkg-config module ${module}" ${debian_package})
endfunction()

list(APPEND CMAKE_MODULE_PATH ${CMAKE_CURRENT_LIST_DIR})

ebb_find_package(cli11     CLI11         CLI11::CLI11                 libcli11-dev)
ebb_find_package(crypto    OpenSSL       OpenSSL::Crypto              libssl-dev)
ebb_find_package(curl      CURL          CURL::libcurl                libcurl4-openssl-dev)
ebb_find_package(expected  tl-expected   tl::expected                 libexpected-dev)
ebb_find_package(fmt       fmt           fmt::fmt                     libfmt-dev)
ebb_find_package(json      nlohmann_json nlohmann_json::nlohmann_json nlohmann-json3-dev)
ebb_find_package(protozero Protozero     Protozero::Protozero         libprotozero-dev)
ebb_find_package(simdjson  simdjson      simdjson::simdjson           libsimdjson-dev)
ebb_find_package(spdlog    spdlog        spdlog::spdlog               libspdlog-dev)
ebb_find_package(sqlite    SQLite3       SQLite::SQLite3              libsqlite3-dev)
ebb_find_package(zlib      ZLIB          ZLIB::ZLIB                   zlib1g-dev)

ebb_find_module(bpf        libbpf>=1.1         libbpf-dev)
ebb_find_module(httplib    cpp-httplib         libcpp-httplib-dev)
# Its CMake package would also need a web server, which ebbtrace does not use.
ebb_find_module(prometheus prometheus-cpp-core prometheus-cpp-dev)
# The name of its CMake target differs between versions.
ebb_find_module(yaml       yaml-cpp            libyaml-cpp-dev)

if(EBB_TESTS)
  ebb_find_package(gmock      GTest      GTest::gmock_main libgmock-dev)
  ebb_find_package(rapidcheck rapidcheck rapidcheck        librapidcheck-dev)
endif()

get_property(missing GLOBAL PROPERTY EBB_MISSING)
if(missing)
  message(FATAL_ERROR "These libraries are missing:\n${missing}"
    "Install them, or add their prefix to CMAKE_PREFIX_PATH. "
    "On Debian, `./run configure [CMAKE_OPTION...]` prepares static ones and uses those.")
endif()

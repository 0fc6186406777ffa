# Defines what `cmake --install` installs, and how `cpack` builds a tarball and a .deb.
include(GNUInstallDirs)

string(REPLACE x86_64 amd64 architecture ${CMAKE_SYSTEM_PROCESSOR})
string(REPLACE aarch64 arm64 architecture ${architecture})
# With a final slash, `install` takes what the folder contains.
list(TRANSFORM EBB_NOTICES APPEND / OUTPUT_VARIABLE notices)

file(CREATE_LINK ebb ${PROJECT_BINARY_DIR}/kubectl-ebb SYMBOLIC)

install(TARGETS ebb ebb-agent ebb-controller)
install(FILES ${PROJECT_BINARY_DIR}/kubectl-ebb TYPE BIN)
install(FILES deploy/completion/ebb.bash DESTINATION ${CMAKE_INSTALL_DATADIR}/bash-completion/completions RENAME ebb)
install(FILES deploy/completion/ebb.zsh DESTINATION ${CMAKE_INSTALL_DATADIR}/zsh/vendor-completions RENAME _ebb)
install(FILES deploy/completion/ebb.fish DESTINATION ${CMAKE_INSTALL_DATADIR}/fish/vendor_completions.d)
install(DIRECTORY deploy/chart deploy/crds deploy/koordinator-crds deploy/manifests deploy/monitoring
        DESTINATION ${CMAKE_INSTALL_DATADIR}/ebbtrace/deploy)
install(DIRECTORY docs ${notices} TYPE DOC)
install(FILES README.md LICENSE TYPE DOC)

# tools/package makes the archive of `ebb` alone from this component.
set(archive COMPONENT ebb EXCLUDE_FROM_ALL)
install(TARGETS ebb DESTINATION . ${archive})
install(FILES LICENSE DESTINATION . ${archive})
install(DIRECTORY deploy/completion ${notices} DESTINATION . ${archive})
file(WRITE ${PROJECT_BINARY_DIR}/architecture ${architecture})

set(CPACK_GENERATOR TGZ DEB)
set(CPACK_STRIP_FILES ON)
set(CPACK_PACKAGE_CONTACT "The ebbtrace maintainers")
set(CPACK_DEBIAN_FILE_NAME DEB-DEFAULT)
set(CPACK_DEBIAN_PACKAGE_SECTION admin)
set(CPACK_DEBIAN_PACKAGE_ARCHITECTURE ${architecture})
if(NOT EBB_STATIC)
  set(CPACK_DEBIAN_PACKAGE_SHLIBDEPS ON)
endif()
include(CPack)

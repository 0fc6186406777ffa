# Defines what `cmake --install` installs, and how `cpack` builds a tarball and a .deb.
include(GNUInstallDirs)

file(CREATE_LINK ebb ${PROJECT_BINARY_DIR}/kubectl-ebb SYMBOLIC)

install(TARGETS ebb ebb-agent ebb-controller)
install(FILES ${PROJECT_BINARY_DIR}/kubectl-ebb TYPE BIN)
install(FILES deploy/completion/ebb.bash DESTINATION ${CMAKE_INSTALL_DATADIR}/bash-completion/completions RENAME ebb)
install(DIRECTORY deploy/chart deploy/crds deploy/koordinator-crds deploy/manifests deploy/monitoring
        DESTINATION ${CMAKE_INSTALL_DATADIR}/ebbtrace/deploy)
install(DIRECTORY docs TYPE DOC)
install(FILES README.md LICENSE TYPE DOC)

set(CPACK_GENERATOR TGZ DEB)
set(CPACK_STRIP_FILES ON)
set(CPACK_PACKAGE_CONTACT "The ebbtrace maintainers")
set(CPACK_DEBIAN_FILE_NAME DEB-DEFAULT)
set(CPACK_DEBIAN_PACKAGE_SECTION admin)
set(CPACK_DEBIAN_PACKAGE_SHLIBDEPS ON)
include(CPack)

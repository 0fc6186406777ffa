# Defines what `cmake --install` installs, and how `cpack` builds a tarball and a .deb.
include(GNUInstallDirs)

file(CREATE_LINK ebb ${PROJECT_BINARY_DIR}/kubectl-ebb SYMBOLIC)

install(TARGETS ebb ebb-agent ebb-controller)
install(FILES ${PROJECT_BINARY_DIR}/kubectl-ebb TYPE BIN)
install(FILES deploy/completion/ebb.bash DESTINATION ${CMAKE_INSTALL_DATADIR}/bash-completion/completions RENAME ebb)
install(FILES deploy/completion/ebb.zsh DESTINATION ${CMAKE_INSTALL_DATADIR}/zsh/vendor-completions RENAME _ebb)
install(FILES deploy/completion/ebb.fish DESTINATION ${CMAKE_INSTALL_DATADIR}/fish/vendor_completions.d)
install(DIRECTORY deploy/chart deploy/crds deploy/koordinator-crds deploy/manifests deploy/monitoring
        DESTINATION ${CMAKE_INSTALL_DATADIR}/ebbtrace/deploy)
install(DIRECTORY docs TYPE DOC)
install(FILES README.md LICENSE ${EBB_LIBRARIES}/packages.txt TYPE DOC)

# The programs contain their libraries, so they are shipped with those libraries' licences.
set(licenses ${PROJECT_BINARY_DIR}/licenses)
file(COPY ${EBB_LIBRARIES}/licenses DESTINATION ${PROJECT_BINARY_DIR})
foreach(package libc6 libstdc++6)
  file(COPY_FILE /usr/share/doc/${package}/copyright ${licenses}/${package})
endforeach()
install(DIRECTORY ${licenses} TYPE DOC)

# tools/package makes the archive of `ebb` alone from this component.
set(archive COMPONENT ebb EXCLUDE_FROM_ALL)
install(TARGETS ebb DESTINATION . ${archive})
install(FILES LICENSE ${EBB_LIBRARIES}/packages.txt DESTINATION . ${archive})
install(DIRECTORY deploy/completion ${licenses} DESTINATION . ${archive})
file(WRITE ${PROJECT_BINARY_DIR}/architecture ${EBB_ARCH})

set(CPACK_GENERATOR TGZ DEB)
set(CPACK_STRIP_FILES ON)
set(CPACK_PACKAGE_CONTACT "The ebbtrace maintainers")
set(CPACK_DEBIAN_FILE_NAME DEB-DEFAULT)
set(CPACK_DEBIAN_PACKAGE_SECTION admin)
set(CPACK_DEBIAN_PACKAGE_ARCHITECTURE ${EBB_ARCH})
include(CPack)

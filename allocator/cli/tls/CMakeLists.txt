sublet_program(sublet-tls libexec/sublet shared PkgConfig::gnutls)

sublet_library(allocator_api allocator_core allocator_openapi allocator_store allocator_web proto
               PkgConfig::microhttpd PkgConfig::gnutls)

sublet_library(service PkgConfig::uv PkgConfig::systemd)

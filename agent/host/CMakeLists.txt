sublet_library(agent_host shared PkgConfig::hwloc PkgConfig::systemd)

sublet_program(sublet-agent bin agent_core agent_host proto service PkgConfig::systemd PkgConfig::uv PkgConfig::confuse)

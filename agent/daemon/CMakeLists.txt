sublet_program(sublet-agent bin agent_core agent_host proto PkgConfig::uv PkgConfig::confuse)

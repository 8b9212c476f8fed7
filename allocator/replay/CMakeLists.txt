sublet_program(sublet-replay libexec/sublet agent_core PkgConfig::cjson ${CSV})

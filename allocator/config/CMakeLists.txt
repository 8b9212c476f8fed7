sublet_program(sublet-config libexec/sublet allocator_core proto PkgConfig::confuse PkgConfig::expat)

sublet_library(allocator_store allocator_core PkgConfig::sqlite PkgConfig::uv PkgConfig::sodium)

sublet_library(allocator_store shared PkgConfig::sqlite PkgConfig::uv PkgConfig::cjson)

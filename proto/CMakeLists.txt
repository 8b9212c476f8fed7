sublet_library(proto shared PkgConfig::uv PkgConfig::nanomsg PkgConfig::cjson PkgConfig::sodium)

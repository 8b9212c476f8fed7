sublet_library(proto shared PkgConfig::uv PkgConfig::nanomsg PkgConfig::cjson PkgConfig::sodium)
if(SUBLET_SANITIZE OR SUBLET_FUZZ)
    target_compile_definitions(proto PUBLIC SUBLET_SANITIZED)
endif()

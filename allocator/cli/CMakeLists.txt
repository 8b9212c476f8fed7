sublet_program(sublet bin shared PkgConfig::cjson PkgConfig::sodium ${HTTP_PARSER})

sublet_program(sublet bin shared Threads::Threads PkgConfig::cjson PkgConfig::sodium ${HTTP_PARSER})

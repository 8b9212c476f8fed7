sublet_library(shared m)

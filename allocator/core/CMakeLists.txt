sublet_library(allocator_core shared)

add_library(checker STATIC books.c delivery.c plans.c promises.c terms.c)
target_link_libraries(checker PUBLIC allocator_core)

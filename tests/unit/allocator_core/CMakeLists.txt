# Bookings are written as short rows that leave out their defaults.
add_compile_options(-Wno-missing-field-initializers)
sublet_unit_tests(allocator_core allocator_core checker)

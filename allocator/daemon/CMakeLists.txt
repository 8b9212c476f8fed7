sublet_program(sublet-allocator bin allocator_api allocator_core allocator_store proto service sublet-config_code)

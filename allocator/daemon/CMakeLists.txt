sublet_program(sublet-allocator bin allocator_api allocator_core allocator_store proto sublet-config_code)

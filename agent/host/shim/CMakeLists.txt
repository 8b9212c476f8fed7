sublet_program(sublet-shim libexec/sublet shared)

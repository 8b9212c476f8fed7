sublet_program(sublet-shim libexec/sublet agent_host)

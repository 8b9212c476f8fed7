sublet_program(sublet-spawner libexec/sublet agent_host)

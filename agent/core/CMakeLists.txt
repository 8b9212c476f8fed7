sublet_library(agent_core shared)

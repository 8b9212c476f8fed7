sublet_program(sublet-shim libexec/sublet agent_host)
# The forker then binds every symbol once, instead of each shim binding those it uses.
target_link_options(sublet-shim PRIVATE LINKER:-z,now)

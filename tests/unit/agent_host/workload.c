#include "tests/unit/agent_host/workload.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

int workload_main(char **argv)
{
    size_t bytes = strtoul(argv[2], NULL, 10) << 20;
    char *memory = mmap(NULL, bytes, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    if (memory == MAP_FAILED)
        return EXIT_FAILURE;
    memset(memory, 1, bytes);
    if (strcmp(argv[1], "grow") == 0)
        return EXIT_SUCCESS;
    for (long forks = strtol(argv[3], NULL, 10); forks > 0; forks--)
        if (fork() == 0)
            pause();
    dprintf(STDOUT_FILENO, "ready\n");
    return pause();
}

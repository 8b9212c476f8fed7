/* A job for these tests:
 *   hold MIB FORKS   touches that much memory, forks, prints "ready" and waits
 *   grow MIB         touches that much memory and exits */
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

int main(int argc, char **argv)
{
    if (argc < 3)
        return 2;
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

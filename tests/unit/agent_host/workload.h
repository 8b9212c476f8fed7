/* A test program that is given arguments acts as a job instead:
 *   hold MIB FORKS   touches that much memory, forks, prints "ready" and waits
 *   grow MIB         touches that much memory and exits */
#pragma once

int workload_main(char **argv);

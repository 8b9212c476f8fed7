/* One container's record: a text file of "KEY VALUE" lines. The agent writes the launch before it starts the
 * shim; after that both only append, and a later line replaces an earlier one.
 *
 * Nothing is synced, since a container does not outlive the kernel and the epoch tells of a reboot. */
#pragma once

#include "agent/host/cgroup.h"
#include "agent/host/host.h"

enum { RECORD_VERSION = 1, BOOT_ID_SIZE = 40, TEMP_PATH_SIZE = 512 };

struct process_identity {
    int32_t pid;
    int64_t start_ticks;
};

struct record {
    struct host_container container; /* Its `end` is what the shim saw, whatever the stop reason. */
    char stop_detail[DETAIL_SIZE];
    char *gpu_names; /* "0,3", or NULL. By name, since the next agent's list may be another. */

    /* For the shim. */
    char boot_id[BOOT_ID_SIZE];
    char temp_directory[TEMP_PATH_SIZE];
    bool has_input;
    char *account; /* The user's, as an earlier shim found it, or NULL. See shim/account.h. */
    struct cgroup cgroup;
    bool allow_root;
    bool schedule; /* See process_class. */
    int64_t output_bytes_max;
    int64_t pool_bytes;

    /* From the shim. */
    char *found_account;
    struct process_identity shim;
    struct process_identity command; /* Known before it has started. */
    bool cleared;                    /* No process, cgroup or temporary file is left. */
};

struct record_name {
    char text[48];
};

/* "JOB.INDEX.ATTEMPT", which names the record, the cgroup and the output. */
struct record_name record_name(struct attempt_id id);
/* Gives what follows the id, or NULL if the name does not start with one. */
const char *record_name_parse(const char *name, struct attempt_id *id);

/* -EPROTO for a newer version. A damaged record reads as far as it goes. */
int record_read(int fd, struct attempt_id id, struct record *record, struct err *err);
void record_free(struct record *record);

/* Each is one write, and returns 0 or a negative errno. */
int record_write_launch(int fd, const struct record *record);
int record_write_class(int fd, bool borrower);
int record_write_limit(int fd, int64_t time_limit_ms);
int record_write_placement(int fd, const struct cpu_placement *placement);
int record_write_stop(int fd, const struct record *record);
int record_write_shim(int fd); /* These two name the calling process. */
int record_write_command(int fd);
int record_write_account(int fd, const char *account);
int record_write_started(int fd, int32_t pid);
int record_write_end(int fd, const struct attempt_end *end);
int record_write_cleared(int fd);

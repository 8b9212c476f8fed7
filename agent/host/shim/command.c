/* The job's command, directory and environment are not even read until privileges have been dropped. */
#include "agent/host/shim/command.h"

#include <errno.h>
#include <fcntl.h>
#include <grp.h>
#include <inttypes.h>
#include <sched.h>
#include <sys/mman.h>
#include <sys/mount.h>
#include <sys/param.h>
#include <sys/resource.h>
#include <sys/stat.h>
#include <unistd.h>

#include "agent/host/kernel_file.h"
#include "agent/host/shim/environment.h"
#include "agent/host/shim/script.h"
#include "agent/host/shim_contract.h"
#include "shared/file.h"

enum {
    EXIT_NONE = -1,
    EXIT_CANNOT_RUN = 126, /* As a shell has them. */
    EXIT_NOT_FOUND = 127,
    OPEN_FILES_SOFT = 1024, /* What select() can take. A job may raise it. */
    STACK_BYTES_SOFT = 8 << 20,
};

struct command {
    const struct record *record;
    struct command_fds fds;
    struct account user;
    string_list arguments;
    string_list variables;
    string_list overrides;
    const char *directory;
    const char *script;
    const char *output_paths[2];
    bool append[2];
};

__attribute__((format(printf, 4, 5))) static _Noreturn void
fail(const struct command *command, enum end_reason reason, int exit_code, const char *format, ...)
{
    struct err cause;
    va_list arguments;
    va_start(arguments, format);
    text_vformat(cause.message, sizeof cause.message, format, arguments);
    va_end(arguments);
    struct attempt_end end = {.reason = reason, .exit_code = exit_code};
    text_copy(end.detail, sizeof end.detail, text_printable(cause.message));
    _exit(write(command->fds.failure, &end, sizeof end) < 0 ? EXIT_CANNOT_RUN : EXIT_FAILURE);
}

static _Noreturn void fail_node(const struct command *command, const char *action)
{
    fail(command, END_NODE_FAULT, EXIT_NONE, "cannot %s: %s", action, strerror(errno));
}

static void find_user(struct command *command)
{
    const char *name = command->record->container.launch.user;
    const char *known = command->record->account;
    char *line = known ? xstrdup(known) : account_look_up(name);
    if (!line && errno != 0 && errno != ENOENT && errno != ESRCH)
        fail_node(command, "look up the job's user");
    if (!line)
        fail(command, END_LAUNCH_FAILED, EXIT_NONE, "no such user on this node: %s", name);
    if (!known)
        record_write_account(SHIM_FD_RECORD, line);
    if (!account_parse(line, &command->user))
        fail(command, END_NODE_FAULT, EXIT_NONE, "cannot read the account of %s", name);
    if (command->user.uid == 0 && !command->record->allow_root)
        fail(command, END_LAUNCH_FAILED, EXIT_NONE,
             "root is not allowed to run jobs on this node: its agent was started without --allow-root");
    if (geteuid() != 0 && command->user.uid != geteuid())
        fail(command, END_LAUNCH_FAILED, EXIT_NONE,
             "this node's agent is not root, so it runs only its own user's jobs, not those of %s", name);
}

static void reset_limits(void)
{
    static const struct {
        unsigned resource;
        rlim_t soft;
    } limits[] = {
        {RLIMIT_NOFILE, OPEN_FILES_SOFT}, {RLIMIT_STACK, STACK_BYTES_SOFT}, {RLIMIT_CORE, 0},
        {RLIMIT_CPU, RLIM_INFINITY},      {RLIMIT_FSIZE, RLIM_INFINITY},    {RLIMIT_DATA, RLIM_INFINITY},
        {RLIMIT_AS, RLIM_INFINITY},
    };
    for (size_t i = 0; i < COUNT_OF(limits); i++) {
        struct rlimit limit;
        getrlimit(limits[i].resource, &limit);
        rlim_t soft = MIN(limits[i].soft, limit.rlim_max);
        if (limit.rlim_cur != soft)
            setrlimit(limits[i].resource, &(struct rlimit){soft, limit.rlim_max});
    }
    sched_setscheduler(0, SCHED_OTHER, &(struct sched_param){0});
    setpriority(PRIO_PROCESS, 0, 0);
    umask(022);
}

/* Only the container's processes hold the namespace, so its pages go when they do. */
static void mount_own_shm(const struct command *command)
{
    if (unshare(CLONE_NEWNS) < 0 || mount(NULL, "/", NULL, MS_REC | MS_SLAVE, NULL) < 0)
        return;
    AUTO_FREE char *options =
        xasprintf("mode=1777,size=%" PRId64, command->record->container.launch.request.memory_bytes);
    mount("shm", "/dev/shm", "tmpfs", MS_NOSUID | MS_NODEV, options);
}

static void make_private_files(const struct command *command)
{
    const char *path = command->record->temp_directory;
    uid_t uid = command->user.uid;
    gid_t gid = geteuid() == 0 ? command->user.gid : (gid_t)-1;
    if (mkdir(path, 0700) < 0 || lchown(path, uid, gid) < 0)
        fail(command, END_NODE_FAULT, EXIT_NONE, "cannot make %s: %s", path, strerror(errno));
    for (int stream = 0; stream < 2; stream++) /* Opening /dev/stdout needs the pipe to be the user's. */
        if (fchown(command->fds.output[stream], uid, gid) < 0 ||
            dup2(command->fds.output[stream], STDOUT_FILENO + stream) < 0)
            fail_node(command, "connect the job's output");
    int input = command->fds.input;
    if (input >= 0 && (fchown(input, uid, gid) < 0 || dup2(input, STDIN_FILENO) < 0))
        fail_node(command, "connect the job's input");
    mount_own_shm(command);
}

/* The cgroup comes as late as it can, since in the idle class every step may be slow. */
static void enter_container(const struct command *command)
{
    const struct record *record = command->record;
    const struct account *user = &command->user;
    bool privileged = geteuid() == 0;
    if (privileged && setgroups(user->groups.count, user->groups.items) < 0 && user->uid != 0)
        fail_node(command, "take on the user's groups");
    bool borrower = record->container.launch.borrower;
    if (!process_set_own_class((struct process_class){borrower, record->schedule}) && borrower)
        fail_node(command, "set oom_score_adj");
    if (!unit_set_is_empty(&record->container.launch.placement.cpus))
        process_pin(getpid(), &record->container.launch.placement.cpus, NULL);
    struct err err;
    if (cgroup_join(&record->cgroup, &err) < 0)
        fail(command, END_NODE_FAULT, EXIT_NONE, "cannot %s", err.message);
    if (privileged && (setgid(user->gid) < 0 || setuid(user->uid) < 0))
        fail_node(command, "become the job's user");
}

static void read_program(struct command *command)
{
    off_t size = lseek(SHIM_FD_PROGRAM, 0, SEEK_END);
    char *text = size > 0 ? mmap(NULL, (size_t)size, PROT_READ, MAP_PRIVATE, SHIM_FD_PROGRAM, 0) : NULL;
    if (size < 0 || text == MAP_FAILED)
        fail_node(command, "read the job's command");
    for (char *item = text; item && item < text + size; item += strlen(item) + 1) {
        if (*item == PROGRAM_ARGUMENT)
            ARRAY_PUSH(&command->arguments, item + 1);
        else if (*item == PROGRAM_VARIABLE)
            ARRAY_PUSH(&command->variables, item + 1);
        else if (*item == PROGRAM_DIRECTORY)
            command->directory = item + 1;
        else if (*item == PROGRAM_OVERRIDE)
            ARRAY_PUSH(&command->overrides, item + 1);
        else if (*item == PROGRAM_SCRIPT)
            command->script = item + 1;
        else if (*item == PROGRAM_OUTPUT || *item == PROGRAM_ERROR)
            command->output_paths[*item == PROGRAM_ERROR] = item + 1;
        else if (*item == PROGRAM_APPEND_OUTPUT || *item == PROGRAM_APPEND_ERROR)
            command->append[*item == PROGRAM_APPEND_ERROR] = true;
    }
    if (command->arguments.count == 0 && !command->script)
        fail(command, END_LAUNCH_FAILED, EXIT_NOT_FOUND, "the job has no command");
    ARRAY_PUSH(&command->arguments, NULL);
    ARRAY_PUSH(&command->variables, NULL);
    ARRAY_PUSH(&command->overrides, NULL);
}

static void enter_directory(const struct command *command)
{
    const char *directory = command->directory;
    if (!directory) { /* System accounts often have no home. */
        if (chdir(command->user.home) < 0 && chdir("/") < 0)
            fail_node(command, "enter /");
    } else if (chdir(directory) < 0) {
        if (errno == ENOENT)
            fail(command, END_LAUNCH_FAILED, EXIT_NONE, "no such directory: %s", directory);
        fail(command, END_LAUNCH_FAILED, EXIT_NONE, "%s cannot enter the directory (%s): %s",
             command->user.name, strerror(errno), directory);
    }
}

/* Always with O_APPEND, so that two streams or many containers can share a file. */
static void redirect_output(const struct command *command)
{
    static const char *const names[] = {"output", "error"};
    for (int stream = 0; stream < 2; stream++) {
        const char *path = command->output_paths[stream];
        if (!path)
            continue;
        struct err err;
        int flags =
            O_WRONLY | O_CREAT | O_APPEND | O_NOCTTY | O_CLOEXEC | (command->append[stream] ? 0 : O_TRUNC);
        int fd = open(path, flags, 0666);
        if (fd < 0 && errno == ENOENT) {
            int rc = file_make_parents(path, 0777, &err);
            errno = -rc;
            fd = rc < 0 ? -1 : open(path, flags, 0666);
        }
        if (fd < 0 || dup2(fd, STDOUT_FILENO + stream) < 0)
            fail(command, END_LAUNCH_FAILED, EXIT_NONE, "%s cannot write the %s file (%s): %s",
                 command->user.name, names[stream], strerror(errno), path);
    }
}

static void put_script_first(struct command *command)
{
    string_list words = {0};
    struct err err;
    int rc = script_prepare(command->script, command->record->temp_directory, &words, &err);
    if (rc == -ENOEXEC)
        fail(command, END_LAUNCH_FAILED, EXIT_CANNOT_RUN, "%s", err.message);
    if (rc < 0)
        fail(command, END_NODE_FAULT, EXIT_NONE, "cannot %s", err.message);
    ARRAY_FOREACH (argument, &command->arguments)
        ARRAY_PUSH(&words, *argument);
    ARRAY_FREE(&command->arguments);
    command->arguments = words;
}

/* execvp's errno cannot tell: it blames a folder of PATH that is closed, or a script's missing interpreter.
 */
static bool command_exists(const char *name)
{
    if (strchr(name, '/'))
        return access(name, F_OK) == 0 || errno == EACCES;
    AUTO_FREE char *path = xstrdup(getenv("PATH"));
    for (char *rest = path, *folder; *name && (folder = strsep(&rest, ":"));)
        if (kernel_file_exists(*folder ? folder : ".", name))
            return true;
    return false;
}

static _Noreturn void execute(const struct command *command)
{
    const char *name = command->arguments.items[0];
    sigset_t none;
    sigemptyset(&none);
    sigprocmask(SIG_SETMASK, &none, NULL);
    execvp(name, command->arguments.items);
    int code = errno;
    if (code == ENOMEM || code == EAGAIN || code == ENFILE || code == EIO)
        fail_node(command, "run the command");
    if (!command_exists(name))
        fail(command, END_LAUNCH_FAILED, EXIT_NOT_FOUND, "no such %s: %s",
             command->script ? "interpreter for the script" : "command", name);
    fail(command, END_LAUNCH_FAILED, EXIT_CANNOT_RUN, "cannot run the command (%s): %s",
         code == ENOENT ? "its interpreter is missing" : strerror(code), name);
}

_Noreturn void command_run(const struct record *record, struct command_fds fds)
{
    struct command command = {.record = record, .fds = fds};
    if (record_write_command(SHIM_FD_RECORD) <
        0) /* No command may run while the record says that none has. */
        fail_node(&command, "write the container's record");
    for (int fd = SHIM_FD_STARTED; fd < SHIM_FD_END; fd++)
        close(fd);
    find_user(&command);
    close(SHIM_FD_RECORD);
    fcntl(SHIM_FD_PROGRAM, F_SETFD, FD_CLOEXEC);
    setsid(); /* So that the job's `kill 0` does not reach the shim. */
    reset_limits();
    make_private_files(&command);
    enter_container(&command);
    read_program(&command);
    environment_set(record, &command.user, command.variables.items, command.overrides.items);
    enter_directory(&command);
    if (command.script)
        put_script_first(&command);
    redirect_output(&command);
    execute(&command);
}

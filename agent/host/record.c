#include "agent/host/record.h"

#include <ctype.h>
#include <errno.h>
#include <inttypes.h>
#include <stddef.h>
#include <unistd.h>

#include "agent/host/kernel_file.h"
#include "shared/signals.h"
#include "shared/units.h"

enum field_type { FIELD_BOOL, FIELD_INT32, FIELD_INT64, FIELD_TEXT, FIELD_STRING, FIELD_UNITS, FIELD_REASON };

/* The lines that are written together. A launch has all the parts before PART_STOP, less what is zero. */
enum part {
    PART_LAUNCH,
    PART_CLASS,
    PART_LIMIT,
    PART_PLACEMENT,
    PART_STOP,
    PART_SHIM,
    PART_COMMAND,
    PART_ACCOUNT,
    PART_STARTED,
    PART_END,
    PART_CLEARED,
};

struct field {
    enum part part;
    enum field_type type;
    const char *key;
    size_t offset;
    size_t size;
    int64_t least, most; /* A number outside these is damage, and its line is skipped. */
};

#define NUMBER(name, least, most) \
    offsetof(struct record, name), sizeof((struct record *)NULL)->name, least, most
#define MEMBER(name) NUMBER(name, 0, 0)

/* In each part the line that makes it count comes last. */
static const struct field fields[] = {
    {PART_LAUNCH, FIELD_TEXT, "boot_id", MEMBER(boot_id)},
    {PART_LAUNCH, FIELD_INT64, "launched_ms", NUMBER(container.launched_ms, 0, FIELD_MAX)},
    {PART_LAUNCH, FIELD_TEXT, "user", MEMBER(container.launch.user)},
    {PART_LAUNCH, FIELD_BOOL, "master", MEMBER(container.launch.master)},
    {PART_LAUNCH, FIELD_INT32, "priority", NUMBER(container.launch.priority, INT32_MIN, INT32_MAX)},
    {PART_LAUNCH, FIELD_INT64, "cpu_milli", NUMBER(container.launch.request.cpu_milli, 0, CPU_MILLI_MAX)},
    {PART_LAUNCH, FIELD_INT64, "memory_bytes",
     NUMBER(container.launch.request.memory_bytes, 0, SIZE_BYTES_MAX)},
    {PART_LAUNCH, FIELD_TEXT, "temp_directory", MEMBER(temp_directory)},
    {PART_LAUNCH, FIELD_BOOL, "allow_root", MEMBER(allow_root)},
    {PART_LAUNCH, FIELD_BOOL, "schedule", MEMBER(schedule)},
    {PART_LAUNCH, FIELD_INT64, "output_bytes_max", NUMBER(output_bytes_max, 0, INT64_MAX)},
    {PART_LAUNCH, FIELD_INT64, "pool_bytes", NUMBER(pool_bytes, 0, FIELD_MAX)},
    {PART_LAUNCH, FIELD_INT32, "warn_signal", NUMBER(container.launch.terms.warn_signal, 0, SIGNAL_MAX)},
    {PART_LAUNCH, FIELD_INT64, "grace_ms", NUMBER(container.launch.terms.grace_ms, 0, DURATION_MS_MAX)},
    {PART_LAUNCH, FIELD_BOOL, "has_grace", MEMBER(container.launch.terms.has_grace)},
    {PART_LAUNCH, FIELD_BOOL, "exclusive_cores", MEMBER(container.launch.exclusive_cores)},
    {PART_LAUNCH, FIELD_STRING, "gpus", MEMBER(gpu_names)},
    {PART_LAUNCH, FIELD_BOOL, "input", MEMBER(has_input)},
    {PART_LAUNCH, FIELD_STRING, "account", MEMBER(account)},
    {PART_LIMIT, FIELD_INT64, "time_limit_ms",
     NUMBER(container.launch.terms.time_limit_ms, 0, DURATION_MS_MAX)},
    {PART_PLACEMENT, FIELD_UNITS, "cpus", MEMBER(container.launch.placement.cpus)},
    {PART_PLACEMENT, FIELD_BOOL, "pinned", MEMBER(container.launch.placement.exclusive)},
    {PART_CLASS, FIELD_BOOL, "borrower", MEMBER(container.launch.borrower)},
    {PART_STOP, FIELD_INT64, "stopped_ms", NUMBER(container.stopped_ms, 0, FIELD_MAX)},
    {PART_STOP, FIELD_TEXT, "stop_detail", MEMBER(stop_detail)},
    {PART_STOP, FIELD_REASON, "stop_reason", MEMBER(container.stop_reason)},
    {PART_SHIM, FIELD_INT64, "shim_start_ticks", NUMBER(shim.start_ticks, 0, FIELD_MAX)},
    {PART_SHIM, FIELD_INT32, "shim_pid", NUMBER(shim.pid, 0, INT32_MAX)},
    {PART_COMMAND, FIELD_INT64, "command_start_ticks", NUMBER(command.start_ticks, 0, FIELD_MAX)},
    {PART_COMMAND, FIELD_INT32, "command_pid", NUMBER(command.pid, 0, INT32_MAX)},
    {PART_ACCOUNT, FIELD_STRING, "found_account", MEMBER(found_account)},
    {PART_STARTED, FIELD_INT32, "started_pid", NUMBER(container.pid, 0, INT32_MAX)},
    {PART_END, FIELD_INT32, "exit_code", NUMBER(container.end.exit_code, -1, 255)},
    {PART_END, FIELD_INT64, "cpu_us", NUMBER(container.end.cpu_us, 0, FIELD_MAX)},
    {PART_END, FIELD_INT64, "peak_memory_bytes", NUMBER(container.end.peak_memory_bytes, 0, SIZE_BYTES_MAX)},
    {PART_END, FIELD_TEXT, "end_detail", MEMBER(container.end.detail)},
    {PART_END, FIELD_REASON, "end_reason", MEMBER(container.end.reason)},
    {PART_CLEARED, FIELD_BOOL, "cleared", MEMBER(cleared)},
};

struct record_name record_name(struct attempt_id id)
{
    struct record_name name;
    text_format(name.text, sizeof name.text, "%" PRIu64 ".%" PRIu32 ".%" PRIu32, id.job, id.index,
                id.attempt);
    return name;
}

const char *record_name_parse(const char *name, struct attempt_id *id)
{
    uint64_t numbers[3];
    for (size_t i = 0; i < COUNT_OF(numbers); i++) {
        if ((i > 0 && *name++ != '.') || !isdigit((unsigned char)*name))
            return NULL;
        char *end;
        numbers[i] = strtoull(name, &end, 10);
        name = end;
    }
    *id = (struct attempt_id){numbers[0], (uint32_t)numbers[1], (uint32_t)numbers[2]};
    return name;
}

static enum end_reason parse_reason(const char *name)
{
    for (enum end_reason reason = END_EXITED; reason < END_REASON_COUNT; reason++)
        if (strcmp(name, end_reason_names[reason]) == 0)
            return reason;
    return END_NONE;
}

static void parse_field(const struct field *field, const char *value, struct record *record)
{
    void *member = (char *)record + field->offset;
    int64_t number = strtoll(value, NULL, 10);
    if (field->most && (number < field->least || number > field->most))
        return;
    switch (field->type) {
    case FIELD_BOOL:
        *(bool *)member = number != 0;
        break;
    case FIELD_INT32:
        *(int32_t *)member = (int32_t)number;
        break;
    case FIELD_INT64:
        *(int64_t *)member = number;
        break;
    case FIELD_TEXT:
        text_copy(member, field->size, value);
        break;
    case FIELD_STRING:
        free(*(char **)member);
        *(char **)member = xstrdup(value);
        break;
    case FIELD_UNITS:
        *(struct unit_set *)member = unit_set_parse(value);
        break;
    case FIELD_REASON:
        *(enum end_reason *)member = parse_reason(value);
        break;
    }
}

static void parse_line(char *value, struct record *record)
{
    const char *key = strsep(&value, " ");
    if (value && strcmp(key, "countable") == 0) {
        const char *name = strsep(&value, " ");
        struct err ignored;
        if (value)
            resource_spec_set(&record->container.launch.request, name, strtoll(value, NULL, 10), &ignored);
        return;
    }
    bool ended = record->container.end.reason != END_NONE; /* Then a stop came too late to be the cause. */
    for (size_t i = 0; value && i < COUNT_OF(fields); i++)
        if (strcmp(key, fields[i].key) == 0 && !(ended && fields[i].part == PART_STOP))
            parse_field(&fields[i], value, record);
}

int record_read(int fd, struct attempt_id id, struct record *record, struct err *err)
{
    *record = (struct record){.container.launch.id = id};
    AUTO_FREE char *text = kernel_file_read_fd(fd);
    if (!text)
        return err_errno(err, "read the record of container %s", record_name(id).text);
    int64_t version = field_or_zero(text, "version");
    if (version > RECORD_VERSION)
        return err_set(err, -EPROTO,
                       "the record of container %s has version %" PRId64
                       ", from a newer Sublet; this one reads %d",
                       record_name(id).text, version, RECORD_VERSION);
    record->cgroup = cgroup_parse(text);
    for (char *rest = text, *line; (line = strsep(&rest, "\n")) && rest;) /* Not a last line cut short. */
        parse_line(line, record);
    return 0;
}

void record_free(struct record *record)
{
    cgroup_free(&record->cgroup);
    free(record->gpu_names);
    free(record->account);
    free(record->found_account);
}

static void print_line(const char *text, FILE *out)
{
    for (; *text; text++)
        fputc(*text == '\n' ? ' ' : *text, out);
}

static void print_field(const struct field *field, const struct record *record, FILE *out)
{
    const void *member = (const char *)record + field->offset;
    fprintf(out, "%s ", field->key);
    switch (field->type) {
    case FIELD_BOOL:
        fprintf(out, "%d", *(const bool *)member);
        break;
    case FIELD_INT32:
        fprintf(out, "%" PRId32, *(const int32_t *)member);
        break;
    case FIELD_INT64:
        fprintf(out, "%" PRId64, *(const int64_t *)member);
        break;
    case FIELD_TEXT:
        print_line(member, out);
        break;
    case FIELD_STRING:
        print_line(*(char *const *)member, out);
        break;
    case FIELD_UNITS:
        fputs(unit_set_text(member).text, out);
        break;
    case FIELD_REASON:
        fputs(end_reason_names[*(const enum end_reason *)member], out);
        break;
    }
    fputc('\n', out);
}

static bool is_zero(const struct field *field, const struct record *record)
{
    const char *member = (const char *)record + field->offset;
    return member[0] == 0 && memcmp(member, member + 1, field->size - 1) == 0;
}

static int write_part(int fd, enum part part, const struct record *record)
{
    AUTO_FREE char *text = NULL;
    size_t length = 0;
    FILE *out = open_memstream(&text, &length);
    if (!out)
        return -errno;
    if (part == PART_LAUNCH) {
        const struct resource_spec *request = &record->container.launch.request;
        fprintf(out, "version %d\n", RECORD_VERSION);
        cgroup_print(&record->cgroup, out);
        for (size_t i = 0; i < request->countable_count; i++)
            fprintf(out, "countable %s %" PRId64 "\n", request->countables[i].name,
                    request->countables[i].count);
    }
    for (size_t i = 0; i < COUNT_OF(fields); i++)
        if (part == PART_LAUNCH ? fields[i].part < PART_STOP && !is_zero(&fields[i], record)
                                : fields[i].part == part)
            print_field(&fields[i], record, out);
    fclose(out);
    ssize_t written = write(fd, text, length);
    return written < 0 ? -errno : (size_t)written < length ? -ENOSPC : 0;
}

int record_write_launch(int fd, const struct record *record)
{
    return write_part(fd, PART_LAUNCH, record);
}

int record_write_class(int fd, bool borrower)
{
    return write_part(fd, PART_CLASS, &(struct record){.container.launch.borrower = borrower});
}

int record_write_limit(int fd, int64_t time_limit_ms)
{
    return write_part(fd, PART_LIMIT,
                      &(struct record){.container.launch.terms.time_limit_ms = time_limit_ms});
}

int record_write_placement(int fd, const struct cpu_placement *placement)
{
    return write_part(fd, PART_PLACEMENT, &(struct record){.container.launch.placement = *placement});
}

int record_write_stop(int fd, const struct record *record)
{
    return write_part(fd, PART_STOP, record);
}

static struct process_identity own_identity(void)
{
    struct process process = {0};
    process_read("/proc", getpid(), &process);
    return (struct process_identity){process.pid, process.start_ticks};
}

int record_write_shim(int fd)
{
    return write_part(fd, PART_SHIM, &(struct record){.shim = own_identity()});
}

int record_write_command(int fd)
{
    return write_part(fd, PART_COMMAND, &(struct record){.command = own_identity()});
}

int record_write_account(int fd, const char *account)
{
    return write_part(fd, PART_ACCOUNT, &(struct record){.found_account = (char *)account});
}

int record_write_started(int fd, int32_t pid)
{
    return write_part(fd, PART_STARTED, &(struct record){.container.pid = pid});
}

int record_write_end(int fd, const struct attempt_end *end)
{
    return write_part(fd, PART_END, &(struct record){.container.end = *end});
}

int record_write_cleared(int fd)
{
    return write_part(fd, PART_CLEARED, &(struct record){.cleared = true});
}

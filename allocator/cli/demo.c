/* sublet demo: the story. Each act does something, waits until the cluster shows the effect, and tells what
 * it measured. Only requests are ours; every other number comes from the allocator's answers. */
#include <errno.h>
#include <inttypes.h>
#include <stdio.h>
#include <unistd.h>

#include "allocator/cli/arguments.h"
#include "allocator/cli/demo_stage.h"
#include "allocator/cli/describe.h"
#include "allocator/cli/status.h"
#include "allocator/cli/terminal.h"
#include "allocator/cli/waiting.h"
#include "shared/units.h"

#define NODE_ARGUMENTS "--name=demo", "--memory=512M", "--warmup=2s"

enum {
    STEP_TIMEOUT_MS = 20000,
    PLACING_TIMEOUT_MS = 3000,
    READING_PAUSE_MS = 2000,
    WORKING_PAUSE_MS = 8000,
    QUOTE_WIDTH = 90,
    BORROWERS = 2,
};

/* On a node of 512 MiB, the grown database and both borrowers do not fit, while it and one borrower do. The
 * database's request, once freed, has room for both. */
static const struct part_spec parts[PART_COUNT] = {
    [PART_DATABASE] = {"database", "guaranteed", "grow", 1, 0.5, 384, 304},
    [PART_WEB] = {"web", "guaranteed", "idle", 1, 0.5, 128, 8},
    [PART_BATCH] = {"batch", "flexible", "compute", BORROWERS, 0.25, 128, 112},
};

struct demo {
    struct stage stage;
    const char *cgroup;
    FILE *out;
    int64_t started_ms;
    int64_t owner_pids[PART_BATCH], borrower_pids[BORROWERS];
    int victim, survivor;
    cJSON *facts; /* For --json. */
};

#define say(demo, ...) print_line((demo)->out, STYLE_PLAIN, "   " __VA_ARGS__)

/* Gives the reader a moment, and notices one who has left. */
static int linger(struct demo *demo, int64_t ms, struct err *err)
{
    int rc = stdout_flush(err);
    if (rc == 0)
        rc = pause_ms(ms, demo->stage.cluster.client.interrupt_fd, err);
    return rc < 0 ? rc : stage_look(&demo->stage, err);
}

static void quote(struct demo *demo, const char *text)
{
    while (*text) {
        size_t length = strlen(text);
        const char *blank = length > QUOTE_WIDTH ? memrchr(text, ' ', QUOTE_WIDTH) : NULL;
        length = blank ? (size_t)(blank - text) : length;
        say(demo, "  | %.*s", (int)length, text);
        text += length + (blank != NULL);
    }
}

static void show_load(struct demo *demo)
{
    fputc('\n', demo->out);
    status_print_load(demo->out, demo->stage.status);
}

static bool runs_as(const cJSON *container, const char *class)
{
    return field_is(container, "state", "running") && field_is(container, "class", class) &&
           field_is_set(container, "pid");
}

static bool has_filled(const cJSON *container, enum part part)
{
    return field_number(container, "used.memory_mib") >= 0.9 * parts[part].uses_mib;
}

static bool owners_run(const struct stage *stage)
{
    return runs_as(stage_container(stage, PART_DATABASE, 0), "guaranteed") &&
           runs_as(stage_container(stage, PART_WEB, 0), "guaranteed");
}

static int book(struct demo *demo, struct err *err)
{
    struct stage *stage = &demo->stage;
    int rc = 0;
    for (enum part part = 0; rc == 0 && part < PART_BATCH; part++)
        rc = stage_submit(stage, part, &parts[part], err);
    if (rc == 0)
        rc = stage_await(stage, owners_run, STEP_TIMEOUT_MS, "the owners to start", err);
    if (rc < 0)
        return rc;
    for (enum part part = 0; part < PART_BATCH; part++) {
        demo->owner_pids[part] = field_integer(stage_container(stage, part, 0), "pid");
        say(demo, "'%s' is guaranteed %s, and runs as pid %" PRId64 ".", parts[part].name,
            field_resources(stage->jobs[part], "resources").text, demo->owner_pids[part]);
    }
    say(demo, "They have booked %.0f%% of its CPU and %.0f%% of its memory. By requests alone, it is full.",
        100 * field_number(stage->status, "oversubscription.cpus"),
        100 * field_number(stage->status, "oversubscription.memory"));
    return linger(demo, READING_PAUSE_MS, err);
}

static bool memory_is_lendable(const struct stage *stage)
{
    return field_number(stage->status, "lendable.memory_mib") >= BORROWERS * parts[PART_BATCH].memory_mib;
}

static int measure(struct demo *demo, struct err *err)
{
    struct stage *stage = &demo->stage;
    int rc = stage_await(stage, memory_is_lendable, STEP_TIMEOUT_MS, "idle memory to be offered", err);
    if (rc < 0)
        return rc;
    say(demo, "The owners really use %s, so the node offers to lend %s.",
        field_resources(stage->status, "guaranteed.used").text,
        field_resources(stage->status, "lendable").text);
    show_load(demo);
    return linger(demo, READING_PAUSE_MS, err);
}

static bool borrowers_work(const struct stage *stage)
{
    for (int i = 0; i < BORROWERS; i++) {
        const cJSON *container = stage_container(stage, PART_BATCH, i);
        if (!runs_as(container, "opportunistic") || !has_filled(container, PART_BATCH))
            return false;
    }
    return true;
}

static bool borrowers_are_placed(const struct stage *stage)
{
    return field_integer(stage->jobs[PART_BATCH], "counts.opportunistic") == BORROWERS &&
           field_is_set(stage_container(stage, PART_BATCH, BORROWERS - 1), "pid");
}

/* A node never lends CPU that other programs use, so on a busy machine the story would end here. */
static int overstate_cpus(struct demo *demo, struct err *err)
{
    long claimed = 2 * sysconf(_SC_NPROCESSORS_ONLN) + 2;
    say(demo, "This machine is busy: other programs leave the node %s CPUs to lend.",
        cpus_text(field_usage(demo->stage.status, "lendable").cpu_milli).text);
    say(demo, "To go on, its agent restarts and claims %ld CPUs. The borrowers will get little of that.",
        claimed);
    AUTO_FREE char *cpus = xasprintf("--cpus=%ld", claimed);
    const char *const arguments[] = {NODE_ARGUMENTS, cpus, "--cgroup", demo->cgroup, NULL};
    return local_cluster_restart_agent(&demo->stage.cluster, arguments, err);
}

static int lend(struct demo *demo, struct err *err)
{
    struct stage *stage = &demo->stage;
    int rc = stage_submit(stage, PART_BATCH, &parts[PART_BATCH], err);
    if (rc == 0)
        rc = stage_await(stage, borrowers_are_placed, PLACING_TIMEOUT_MS, "the borrowers to be placed", err);
    if (rc == -ETIMEDOUT)
        rc = field_number(stage->status, "lendable.cpus") < parts[PART_BATCH].cpus ? overstate_cpus(demo, err)
                                                                                   : 0;
    if (rc == 0)
        rc = stage_await(stage, borrowers_work, STEP_TIMEOUT_MS, "the borrowers to start", err);
    if (rc < 0)
        return rc;
    say(demo, "'batch' asks for %d containers of %s each. With no room to own, they borrow:", BORROWERS,
        field_resources(stage->jobs[PART_BATCH], "resources").text);
    for (int i = 0; i < BORROWERS; i++) {
        demo->borrower_pids[i] = field_integer(stage_container(stage, PART_BATCH, i), "pid");
        say(demo, "batch[%d] runs as a borrower, pid %" PRId64 ".", i, demo->borrower_pids[i]);
    }
    rc = linger(demo, READING_PAUSE_MS, err);
    if (rc < 0)
        return rc;
    say(demo, "The node now runs requests for %.2f times its CPU and %.2f times its memory.",
        field_number(stage->status, "oversubscription.cpus"),
        field_number(stage->status, "oversubscription.memory"));
    cJSON_AddItemToObject(demo->facts, "oversubscription",
                          cJSON_Duplicate(field(stage->status, "oversubscription"), true));
    show_load(demo);
    return linger(demo, READING_PAUSE_MS, err);
}

static bool owner_has_its_memory(const struct stage *stage)
{
    return has_filled(stage_container(stage, PART_DATABASE, 0), PART_DATABASE) &&
           field_integer(stage->jobs[PART_BATCH], "counts.pending") > 0;
}

static bool is_same_process(const cJSON *container, int64_t pid)
{
    return field_is(container, "state", "running") && field_integer(container, "pid") == pid;
}

static int take_back(struct demo *demo, struct err *err)
{
    struct stage *stage = &demo->stage;
    struct usage before = field_usage(stage_container(stage, PART_DATABASE, 0), "used");
    stage_cue(stage, CUE_GROW);
    int rc = stage_await(stage, owner_has_its_memory, STEP_TIMEOUT_MS,
                         "the owner to grow and a borrower to be evicted", err);
    if (rc < 0)
        return rc;
    demo->victim = field_is(stage_container(stage, PART_BATCH, 0), "state", "pending") ? 0 : 1;
    demo->survivor = 1 - demo->victim;
    const cJSON *owner = stage_container(stage, PART_DATABASE, 0);
    const cJSON *victim = stage_container(stage, PART_BATCH, demo->victim);
    if (!field_is(victim, "reason", "evicted"))
        return err_set(err, -ECANCELED, "a borrower was to be evicted, but it %s", describe_end(victim).text);
    for (enum part part = 0; part < PART_BATCH; part++)
        if (!is_same_process(stage_container(stage, part, 0), demo->owner_pids[part]))
            return err_set(err, -ECANCELED, "the owner '%s' did not survive", parts[part].name);
    if (!is_same_process(stage_container(stage, PART_BATCH, demo->survivor),
                         demo->borrower_pids[demo->survivor]))
        return err_set(err, -ECANCELED, "both borrowers were evicted, where one would have been enough");

    say(demo, "'database' grew from %s to %s, inside its request, and still runs as pid %" PRId64 ".",
        size_text(before.memory_bytes).text, size_text(field_usage(owner, "used").memory_bytes).text,
        field_integer(owner, "pid"));
    say(demo, "batch[%d] was evicted to make room, and is back in line. The node's reason:", demo->victim);
    quote(demo, field_text(victim, "message"));
    cJSON_AddItemToObject(demo->facts, "evicted", cJSON_Duplicate(victim, true));
    show_load(demo);
    fputc('\n', demo->out);
    say(demo, "One eviction was enough. batch[%d] goes on working for a while...", demo->survivor);
    return linger(demo, WORKING_PAUSE_MS, err);
}

static bool borrowers_own(const struct stage *stage)
{
    return runs_as(stage_container(stage, PART_BATCH, 0), "guaranteed") &&
           runs_as(stage_container(stage, PART_BATCH, 1), "guaranteed");
}

static int promote(struct demo *demo, struct err *err)
{
    struct stage *stage = &demo->stage;
    stage_cue(stage, CUE_LEAVE);
    int rc = stage_await(stage, borrowers_own, STEP_TIMEOUT_MS, "the borrower to be promoted", err);
    if (rc < 0)
        return rc;
    const cJSON *survivor = stage_container(stage, PART_BATCH, demo->survivor);
    const cJSON *victim = stage_container(stage, PART_BATCH, demo->victim);
    int64_t borrowed_pid = demo->borrower_pids[demo->survivor];
    if (!is_same_process(survivor, borrowed_pid))
        return err_set(err, -ECANCELED, "the borrower was restarted instead of promoted");
    say(demo, "'database' has %s, and its room goes to those next in line.",
        field_text(stage->jobs[PART_DATABASE], "state"));
    say(demo,
        "batch[%d] is promoted to an owner in place: pid %" PRId64 " before, pid %" PRId64
        " now, no work lost.",
        demo->survivor, borrowed_pid, field_integer(survivor, "pid"));
    say(demo, "batch[%d] kept its place in line, and runs again as an owner, pid %" PRId64 ".", demo->victim,
        field_integer(victim, "pid"));
    cJSON *promoted = cJSON_Duplicate(survivor, true);
    cJSON_AddNumberToObject(promoted, "pid_as_borrower", (double)borrowed_pid);
    cJSON_AddItemToObject(demo->facts, "promoted", promoted);
    return linger(demo, READING_PAUSE_MS, err);
}

static int sum_up(struct demo *demo, struct err *err)
{
    const cJSON *totals = field(demo->stage.status, "totals");
    double lent = field_number(totals, "harvested_cpu_seconds"),
           lost = field_number(totals, "wasted_cpu_seconds");
    say(demo, "On a fully booked node, borrowers used %.1f CPU-seconds, and lost %.1f of them to eviction.",
        lent, lost);
    say(demo, "Extra work done: %.1f CPU-seconds, with %s and %s.", lent - lost,
        describe_count(field_integer(totals, "promotions"), "promotion").text,
        describe_count(field_integer(totals, "evictions"), "eviction").text);
    say(demo, "Status JSON, while the demo runs: %s", field_text(demo->facts, "status_url"));
    cJSON_AddNumberToObject(demo->facts, "extra_cpu_seconds", lent - lost);
    cJSON_AddItemToObject(demo->facts, "status", cJSON_Duplicate(demo->stage.status, true));
    return stdout_flush(err);
}

static void introduce(struct demo *demo)
{
    const struct local_cluster *cluster = &demo->stage.cluster;
    AUTO_FREE char *status_url = xasprintf("http://%s/v1/status", cluster->http);
    cJSON_AddStringToObject(demo->facts, "status_url", status_url);
    print_line(demo->out, STYLE_BOLD,
               "Sublet lends what jobs book but do not use. Watch it, on real processes.");
    say(demo, "A private cluster of one node: %s of this machine, isolation %s.",
        field_resources(cluster->node, "capacity").text, field_text(cluster->node, "isolation"));
    if (field_is(cluster->node, "isolation", "none"))
        say(demo, "With no cgroups the kernel enforces no limits, but the agent still measures and evicts.");
    say(demo, "Status JSON: %s", status_url);
}

static int perform(struct demo *demo, struct err *err)
{
    static const struct {
        const char *title;
        int (*play)(struct demo *demo, struct err *err);
    } acts[] = {
        {"Two owners book the whole node", book},
        {"The node is full, and idle", measure},
        {"Another job borrows the idle room", lend},
        {"An owner needs its memory, so a borrower is evicted", take_back},
        {"An owner ends, so a borrower is promoted", promote},
        {"The result", sum_up},
    };
    introduce(demo);
    int rc = 0;
    for (size_t i = 0; rc == 0 && i < COUNT_OF(acts); i++) {
        fputc('\n', demo->out);
        print_line(demo->out, STYLE_BOLD, "%zu. %s", i + 1, acts[i].title);
        rc = stdout_flush(err);
        if (rc == 0)
            rc = acts[i].play(demo, err);
    }
    return rc;
}

static int stay(struct demo *demo, struct err *err)
{
    say(demo, "It stays up until Ctrl-C. Try: sublet --url %s events", demo->stage.cluster.url);
    int rc;
    do
        rc = linger(demo, READING_PAUSE_MS, err);
    while (rc == 0);
    return rc == -EINTR ? 0 : rc;
}

static int run_demo(struct invocation *call, struct err *err)
{
    AUTO_CLOSE int interrupt_fd = interrupts_catch(err);
    if (interrupt_fd < 0)
        return interrupt_fd;
    const char *cgroup = flag_given(call, "cgroup") ? flag_value(call, "cgroup") : "auto";
    const char *const slice[] = {NODE_ARGUMENTS, "--cpus=1", "--cgroup", cgroup, NULL};
    AUTO_JSON cJSON *facts = cJSON_CreateObject();
    struct demo demo = {
        .cgroup = cgroup, .out = call->json ? stderr : stdout, .started_ms = monotonic_ms(), .facts = facts};
    int rc = stage_set(&demo.stage, slice, interrupt_fd, err);
    if (rc == 0)
        rc = perform(&demo, err);
    if (rc == 0 && call->json)
        json_print(facts);
    if (rc == 0 && flag_given(call, "stay"))
        rc = stay(&demo, err);
    int signal_number = rc == -EINTR ? interrupts_take(interrupt_fd) : 0;

    struct err leftover;
    if (stage_clear(&demo.stage, &leftover) < 0) {
        note("could not clean up fully: %s", leftover.message);
        if (rc == 0)
            return STATUS_FAILED;
    } else if (rc == 0 || rc == -EINTR) {
        fprintf(demo.out, "\nCleaned up, after %s. For a cluster of your own, run: sublet up\n",
                duration_text(monotonic_ms() - demo.started_ms).text);
    }
    if (signal_number)
        return STATUS_SIGNAL_BASE + signal_number;
    return rc == 0 || rc == -EPIPE ? rc : err_wrap(err, -ECANCELED, "the demo failed");
}

const struct subcommand demo_command = {
    .name = "demo",
    .summary = "Watch lending, eviction and promotion on a private cluster",
    .details =
        "Takes under a minute, one CPU and 512 MiB, and cleans up after itself. With --json, the story goes\n"
        "to standard error and its measurements to standard output.",
    .flags =
        (const struct flag[]){
            {"stay", 0, NULL, "Keep the cluster up at the end, until Ctrl-C"},
            {"cgroup", 0, "MODE", "auto (the default), off, or the path of a cgroup to work beneath"},
            {0},
        },
    .run = run_demo,
};

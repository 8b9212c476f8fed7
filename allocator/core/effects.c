#include "allocator/core/effects.h"

#include "allocator/core/container.h"

/* True if the record is new to these effects, and so has to be added at `end`. */
static bool claim_slot(const struct cluster *cluster, struct saved_slot *slot, size_t end)
{
    if (slot->generation == cluster->effects_generation)
        return false;
    *slot = (struct saved_slot){cluster->effects_generation, end};
    return true;
}

void save_node(struct cluster *cluster, const struct node *node)
{
    ARRAY_PUSH(&cluster->effects.nodes, node->record);
}

void save_job(struct cluster *cluster, struct job *job)
{
    if (claim_slot(cluster, &job->saved, cluster->effects.jobs.count))
        ARRAY_ADD(&cluster->effects.jobs);
    cluster->effects.jobs.items[job->saved.position] = job->record;
}

void save_batch(struct cluster *cluster, struct batch *batch)
{
    if (claim_slot(cluster, &batch->saved, cluster->effects.batches.count))
        ARRAY_ADD(&cluster->effects.batches);
    cluster->effects.batches.items[batch->saved.position] = batch->record;
}

void save_container(struct cluster *cluster, struct container *container)
{
    if (claim_slot(cluster, &container->saved, cluster->effects.containers.count))
        ARRAY_ADD(&cluster->effects.containers);
    cluster->effects.containers.items[container->saved.position] = container_record_of(container);
}

void save_totals(struct cluster *cluster)
{
    cluster->effects.totals_changed = true;
}

struct message *send_to(struct cluster *cluster, const struct node *node, enum message_kind kind)
{
    struct command *command = ARRAY_ADD(&cluster->effects.commands);
    command->session = node->session;
    command->message.kind = kind;
    return &command->message;
}

void log_event(struct cluster *cluster, enum event_kind kind, struct event_subject subject,
               const char *format, ...)
{
    struct event_record *event = ARRAY_ADD(&cluster->effects.events);
    event->time_ms = cluster->now.wall_ms;
    event->kind = kind;
    event->about_container = subject.container != NULL;
    if (subject.container)
        event->id = subject.container->record.id;
    else if (subject.job)
        event->id.job = subject.job->record.id;
    if (subject.node)
        text_copy(event->node, sizeof event->node, subject.node->record.description.name);
    va_list arguments;
    va_start(arguments, format);
    text_vformat(event->detail, sizeof event->detail, format, arguments);
    va_end(arguments);
}

bool cluster_has_effects(const struct cluster *cluster)
{
    const struct effects *effects = &cluster->effects;
    return effects->nodes.count || effects->reservations.count || effects->jobs.count ||
           effects->batches.count || effects->containers.count || effects->events.count ||
           effects->totals_changed || effects->commands.count;
}

struct effects cluster_take_effects(struct cluster *cluster)
{
    struct effects effects = cluster->effects;
    effects.names = cluster->names;
    effects.totals = cluster->totals;
    cluster->effects = (struct effects){0};
    cluster->effects_generation++;
    return effects;
}

void effects_free(struct effects *effects)
{
    ARRAY_FREE(&effects->nodes);
    ARRAY_FREE(&effects->reservations);
    ARRAY_FREE(&effects->jobs);
    ARRAY_FREE(&effects->batches);
    ARRAY_FREE(&effects->containers);
    ARRAY_FREE(&effects->ended_attempts);
    ARRAY_FREE(&effects->events);
    ARRAY_FREE(&effects->commands);
}

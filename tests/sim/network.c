/* Sessions between a machine and the head, over packets that may be lost, late or repeated. */
#include <errno.h>

#include "tests/sim/sim.h"

static const int64_t SILENCE_MS[SIDE_COUNT] = {[SIDE_AGENT] = 4000, [SIDE_HEAD] = 10000};

static void transmit(void *context, const uint8_t *bytes, size_t length)
{
    struct link_end *end = context;
    struct sim *sim = end->machine->sim;
    struct packet packet = {.due_ms = sim->now_ms, .length = length};
    INVARIANT(length <= sizeof packet.bytes);
    memcpy(packet.bytes, bytes, length);
    if (end->cut || strikes(sim, 40))
        return;
    if (strikes(sim, 40))
        ARRAY_PUSH(&end->flying, packet);
    if (strikes(sim, 40))
        packet.due_ms += between(sim, STEP_MS, 3000);
    ARRAY_PUSH(&end->flying, packet);
}

static void *copy_of(const void *items, size_t count, size_t size)
{
    return count ? memcpy(xcalloc(count, size), items, count * size) : NULL;
}

void link_send(struct machine *machine, enum side from, const struct message *message)
{
    struct link_end *end = &machine->ends[from];
    if (!end->open)
        return;
    struct message copy = *message;
    if (copy.kind == MESSAGE_HELLO) {
        copy.hello.node = copy_of(copy.hello.node, 1, sizeof *copy.hello.node);
        copy.hello.attempts =
            copy_of(copy.hello.attempts, copy.hello.attempt_count, sizeof *copy.hello.attempts);
    } else if (copy.kind == MESSAGE_REPORT) {
        copy.report.usages = copy_of(copy.report.usages, copy.report.usage_count, sizeof *copy.report.usages);
    }
    size_t number = end->sent.count;
    ARRAY_PUSH(&end->sent, copy);
    INVARIANT(channel_send(&end->channel, (const char *)&number, sizeof number, machine->sim->now_ms,
                           &(struct err){0}) == 0);
}

void link_close(struct machine *machine, enum side side)
{
    if (!machine->ends[side].open)
        return;
    machine->ends[side].open = false;
    if (side == SIDE_AGENT && machine->agent)
        agent_session_down(machine->agent);
    if (side == SIDE_HEAD && machine->sim->cluster) {
        cluster_disconnect(machine->sim->cluster, machine->session);
        cluster_disconnect(machine->sim->cluster, machine->older_session);
    }
}

void link_free(struct machine *machine)
{
    for (struct link_end *end = machine->ends; end < machine->ends + SIDE_COUNT; end++) {
        ARRAY_FOREACH (message, &end->sent) {
            if (message->kind == MESSAGE_HELLO) {
                free((void *)message->hello.node);
                free((void *)message->hello.attempts);
            } else if (message->kind == MESSAGE_REPORT) {
                free((void *)message->report.usages);
            }
        }
        ARRAY_FREE(&end->sent);
        ARRAY_FREE(&end->flying);
        channel_free(&end->channel);
    }
}

/* The head may still believe in the session before. */
static void shake_hands(struct machine *machine)
{
    struct sim *sim = machine->sim;
    cluster_disconnect(sim->cluster, machine->older_session);
    link_free(machine);
    machine->older_session = machine->session;
    machine->session = ++sim->sessions;
    for (struct link_end *end = machine->ends; end < machine->ends + SIDE_COUNT; end++)
        *end = (struct link_end){.machine = machine,
                                 .open = true,
                                 .heard_ms = sim->now_ms,
                                 .channel = {.transmit = transmit, .context = end}};
    agent_session_up(machine->agent);
    machine_settle(machine);
}

static void deliver(struct machine *machine, enum side to, const struct message *message)
{
    struct sim *sim = machine->sim;
    struct err err;
    if (to == SIDE_AGENT) {
        if (agent_receive(machine->agent, message, &err) < 0)
            sim_fail(sim, "%s refused a message: %s", machine->node.name, err.message);
        return;
    }
    uint8_t key[NODE_KEY_SIZE] = {(uint8_t)(machine - sim->machines)};
    int rc = cluster_receive(sim->cluster, machine->session, key, message, &err);
    if (rc == -ENOTCONN)
        link_close(machine, SIDE_HEAD);
    else if (rc < 0)
        sim_fail(sim, "the allocator refused a message: %s", err.message);
}

static void receive(struct machine *machine, enum side to, const struct packet *packet)
{
    struct link_end *end = &machine->ends[to];
    struct delivery delivery;
    struct err err;
    end->heard_ms = machine->sim->now_ms;
    if (channel_receive(&end->channel, packet->bytes, packet->length, end->heard_ms, &delivery, &err) < 0)
        sim_fail(machine->sim, "the channel broke: %s", err.message);
    if (delivery.message) {
        size_t number;
        memcpy(&number, delivery.message, sizeof number);
        free(delivery.message);
        struct message message = machine->ends[!to].sent.items[number];
        deliver(machine, to, &message);
    }
    if (to == SIDE_HEAD && end->open)
        channel_acknowledge(&end->channel, end->heard_ms);
}

static void carry_packets(struct machine *machine, enum side to)
{
    struct link_end *from = &machine->ends[!to];
    size_t late = 0;
    for (size_t i = 0; i < from->flying.count; i++) {
        struct packet packet = from->flying.items[i];
        if (packet.due_ms > machine->sim->now_ms)
            from->flying.items[late++] = packet;
        else if (machine->ends[to].open)
            receive(machine, to, &packet);
        /* An agent may find one message waiting, or many. */
        if (to == SIDE_AGENT && one_in(machine->sim, 2))
            machine_settle(machine);
    }
    from->flying.count = late;
}

void link_step(struct machine *machine)
{
    struct sim *sim = machine->sim;
    struct link_end *ends = machine->ends;
    if (sim->now_ms >= machine->mended_ms)
        ends[SIDE_AGENT].cut = ends[SIDE_HEAD].cut = false;
    if (strikes(sim, 600)) {
        int64_t directions = between(sim, 1, 3);
        ends[SIDE_AGENT].cut = directions & 1;
        ends[SIDE_HEAD].cut = directions & 2;
        machine->mended_ms = sim->now_ms + between(sim, 100, 20000);
        trace(sim, "FAULT %s: cut off%s%s until %.2fs", machine->node.name, directions & 1 ? " outwards" : "",
              directions & 2 ? " inwards" : "", (double)machine->mended_ms / 1000);
    }
    for (enum side side = 0; side < SIDE_COUNT; side++)
        if (sim->now_ms - ends[side].heard_ms > SILENCE_MS[side])
            link_close(machine, side);
    bool clear = !ends[SIDE_AGENT].cut && !ends[SIDE_HEAD].cut;
    if (clear && sim->cluster && !ends[SIDE_HEAD].open && one_in(sim, 5))
        link_close(machine, SIDE_AGENT); /* The head answers a session that it does not know with a reset. */
    if (clear && sim->cluster && machine->agent && !ends[SIDE_AGENT].open)
        shake_hands(machine);
    if (ends[SIDE_AGENT].open)
        channel_keep_alive(&ends[SIDE_AGENT].channel, sim->now_ms);
    carry_packets(machine, SIDE_AGENT);
    machine_settle(machine);
    carry_packets(machine, SIDE_HEAD);
}

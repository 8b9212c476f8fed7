/* Joins the link to the core and the store, and logs what becomes of nodes. */
#include "allocator/daemon/agents.h"

#include <inttypes.h>
#include <uthash.h>

#include "allocator/core/view.h"
#include "allocator/daemon/launch.h"
#include "shared/log.h"

enum { SENDING_NS = 20 * 1000 * 1000 }; /* In one turn of the loop. */

/* A session whose HELLO was accepted. Kept only so that the log can name its node. */
struct node_session {
    uint64_t id;
    char node[NAME_SIZE];
    UT_hash_handle hh;
};

static struct node_session *find_session(const struct agents *agents, uint64_t id)
{
    struct node_session *session;
    HASH_FIND(hh, agents->node_sessions, &id, sizeof id, session);
    return session;
}

static void note_hello(struct agents *agents, uint64_t id, const struct hello *hello)
{
    if (find_session(agents, id))
        return;
    struct node_session *session = xcalloc(1, sizeof *session);
    session->id = id;
    text_copy(session->node, sizeof session->node, hello->node->name);
    HASH_ADD(hh, agents->node_sessions, id, sizeof session->id, session);
    log_info("node %s connected (attempts it knows: %zu)", session->node, hello->attempt_count);
}

static void on_down(void *context, uint64_t id, const char *cause)
{
    struct agents *agents = context;
    struct node_session *session = find_session(agents, id);
    if (session) {
        log_warning("a connection of node %s ended: %s", session->node, cause);
        HASH_DEL(agents->node_sessions, session);
        free(session);
    }
    agents->host.set_time(agents->host.context);
    cluster_disconnect(agents->cluster, id);
    api_session_ended(agents->api, id);
    agents->host.changed(agents->host.context);
}

/* The agent dials again, and both sides reconcile. */
static void end_session(struct agents *agents, uint64_t id, const char *cause)
{
    link_server_close(agents->link, id);
    on_down(agents, id, cause);
}

static void refuse(struct agents *agents, uint64_t id, const struct message *message, const char *cause)
{
    int64_t now_ms = (int64_t)(uv_hrtime() / 1000000);
    if (message->kind == MESSAGE_HELLO) {
        complain(&agents->refused_node, now_ms, "refused node %s: %s", message->hello.node->name, cause);
        struct message refusal = {.kind = MESSAGE_REFUSED};
        text_copy(refusal.refused.cause, sizeof refusal.refused.cause, cause);
        link_server_send(agents->link, id, &refusal);
    } else if (!find_session(agents, id)) {
        complain(&agents->refused_agent, now_ms, "refused an agent: %s", cause);
    }
    end_session(agents, id, cause);
}

static void on_message(void *context, uint64_t id, const uint8_t key[KEY_SIZE], const struct message *message)
{
    struct agents *agents = context;
    if (message->kind == MESSAGE_OUTPUT) {
        api_receive_output(agents->api, id, &message->output);
        return;
    }
    if (message->kind == MESSAGE_INPUT_TAKEN) {
        api_receive_input_taken(agents->api, id, &message->input_taken);
        return;
    }
    struct err err;
    agents->host.set_time(agents->host.context);
    struct node_view node;
    bool known =
        message->kind == MESSAGE_HELLO && view_node_named(agents->cluster, message->hello.node->name, &node);
    uint64_t replaced = known ? node.session : 0;
    if (message->kind == MESSAGE_HELLO && !known && !link_server_holds_join_key(agents->link, id)) {
        refuse(agents, id, message, "a new node needs the current join key, and this one has been replaced");
    } else if (cluster_receive(agents->cluster, id, key, message, &err) < 0) {
        refuse(agents, id, message, err.message);
    } else if (message->kind == MESSAGE_HELLO) {
        note_hello(agents, id, &message->hello);
        /* Output asked of the old session will never come, and the link would notice only much later. */
        if (replaced)
            api_session_ended(agents->api, replaced);
    }
    agents->host.changed(agents->host.context);
}

static bool is_enrolled(void *context, const uint8_t key[KEY_SIZE])
{
    const struct agents *agents = context;
    return view_key_owns_node(agents->cluster, key);
}

static void send_launch(struct agents *agents, const struct command *command)
{
    struct message message = command->message;
    struct launch *launch = &message.launch;
    struct err err;
    struct stored_program stored;
    if (store_has_withdrawn(agents->store, launch->id.job)) {
        end_session(agents, command->session, "a launch was withdrawn, because its job had been refused");
        return;
    }
    int rc = launch_read_program(agents->store, agents->masters, launch, &stored, &err);
    if (rc < 0) {
        /* A session may not skip a message. */
        err_wrap(&err, rc, "cannot read the command of job %" PRIu64, launch->id.job);
        end_session(agents, command->session, err.message);
        return;
    }
    launch->program = stored.program;
    link_server_send(agents->link, command->session, &message);
    store_program_free(&stored);
}

static void send_command(struct agents *agents, const struct command *command)
{
    if (command->message.kind == MESSAGE_LAUNCH)
        send_launch(agents, command);
    else
        link_server_send(agents->link, command->session, &command->message);
}

bool agents_are_behind(const struct agents *agents)
{
    return agents->backlog.count > 0;
}

static void send_backlog(uv_idle_t *sender)
{
    struct agents *agents = sender->data;
    for (uint64_t until_ns = uv_hrtime() + SENDING_NS; uv_hrtime() < until_ns;) {
        if (agents->backlog_sent == agents->backlog.count) {
            ARRAY_FREE(&agents->backlog);
            agents->backlog_sent = 0;
            uv_idle_stop(sender);
            return;
        }
        const struct command *command = &agents->backlog.items[agents->backlog_sent++];
        if (command->session)
            send_command(agents, command);
    }
}

bool agents_send_now(struct agents *agents, uint64_t session, const struct message *message)
{
    for (size_t i = agents->backlog_sent; i < agents->backlog.count; i++) {
        struct command *command = &agents->backlog.items[i];
        if (command->session == session) {
            send_command(agents, command);
            command->session = 0;
        }
    }
    return link_server_send(agents->link, session, message);
}

static void on_committed(void *context, const struct effects *effects)
{
    struct agents *agents = context;
    uint64_t until_ns = uv_hrtime() + SENDING_NS;
    ARRAY_FOREACH (command, &effects->commands) {
        if (agents_are_behind(agents) || uv_hrtime() > until_ns)
            ARRAY_PUSH(&agents->backlog, *command);
        else
            send_command(agents, command);
    }
    if (agents_are_behind(agents))
        uv_idle_start(&agents->sender, send_backlog);
    ARRAY_FOREACH (event, &effects->events) {
        if (event->kind == EVENT_NODE_JOINED)
            log_info("node %s joined: %s", event->node, event->detail);
        else if (event->kind == EVENT_NODE_LOST)
            log_warning("node %s is lost: %s", event->node, event->detail);
        else if (event->kind == EVENT_NODE_DRAINED)
            log_warning("node %s is drained: %s", event->node, event->detail);
        else if (event->kind == EVENT_NODE_RESUMED)
            log_info("node %s is resumed: %s", event->node, event->detail);
        else if (event->kind == EVENT_NODE_REMOVED)
            log_info("node %s is removed", event->node);
    }
}

int agents_start(struct agents *agents, uv_loop_t *loop, const char *listen,
                 const struct allocator_keys *keys, struct err *err)
{
    struct link_server_options options = {.listen = listen,
                                          .keys = keys,
                                          .context = agents,
                                          .on_message = on_message,
                                          .on_down = on_down,
                                          .is_enrolled = is_enrolled};
    int rc = link_server_start(loop, &options, &agents->link, err);
    if (rc < 0)
        return err_wrap(err, rc, "--listen");
    uv_idle_init(loop, &agents->sender);
    agents->sender.data = agents;
    agents->watcher = (struct store_watcher){.committed = on_committed, .context = agents};
    store_watch(agents->store, &agents->watcher);
    return 0;
}

void agents_stop(struct agents *agents)
{
    if (!agents->link)
        return;
    store_unwatch(agents->store, &agents->watcher);
    ARRAY_FREE(&agents->backlog); /* Reconciling repeats it. */
    uv_close((uv_handle_t *)&agents->sender, NULL);
    link_server_stop(agents->link);
    agents->link = NULL;
    struct node_session *session = agents->node_sessions;
    HASH_CLEAR(hh, agents->node_sessions);
    while (session) {
        struct node_session *next = session->hh.next;
        free(session);
        session = next;
    }
}

/* Identities from socket credentials and bearer tokens. */
#include "allocator/api/identity.h"

#include <errno.h>
#include <inttypes.h>
#include <strings.h>
#include <unistd.h>

#include "allocator/api/groups.h"
#include "allocator/api/reply.h"
#include "allocator/core/view.h"

static void hash_token(const char *token, uint8_t hash[crypto_generichash_BYTES])
{
    crypto_generichash(hash, crypto_generichash_BYTES, (const uint8_t *)token, strlen(token), NULL, 0);
}

void identity_set_up(struct api *api, const char *admin_token)
{
    accounts_name(&api->accounts, geteuid(), api->own_user);
    hash_token(admin_token, api->admin_token_hash);
}

static bool find_by_master_token(struct request *request, const char *secret)
{
    const struct job_record *job = view_job(request->api->cluster, master_token_job(secret));
    if (!job || !master_token_matches(&request->api->master_key, job, secret))
        return reply_error(request, ERROR_BAD_TOKEN, "the master's token is wrong, or its job has finished");
    text_copy(request->caller.user, NAME_SIZE, job->user);
    request->caller.master_of = job->id;
    return true;
}

static bool find_by_token(struct request *request, const char *secret)
{
    struct api *api = request->api;
    uint8_t hash[crypto_generichash_BYTES];
    hash_token(secret, hash);
    if (sodium_memcmp(hash, api->admin_token_hash, sizeof hash) == 0) {
        text_copy(request->caller.user, NAME_SIZE, api->own_user);
        request->caller.admin = true;
        return true;
    }
    struct stored_token token;
    struct err err;
    int rc = store_find_token(api->store, secret, &token, &err);
    if (rc == -ENOENT)
        return reply_error(request, ERROR_BAD_TOKEN, "the token is wrong, or has been revoked");
    if (rc < 0)
        return reply_read_failed(request, &err);
    if (token.expires_ms && token.expires_ms <= request_wall_ms())
        return reply_error(request, ERROR_BAD_TOKEN, "token %" PRIu64 " of %s has expired", token.id,
                           token.user);
    request->caller.expires_ms = token.expires_ms;
    text_copy(request->caller.user, NAME_SIZE, token.user);
    request->caller.admin = token.admin;
    return true;
}

static bool find_by_header(struct request *request, const char *header)
{
    AUTO_FREE char *copy = xstrdup(header);
    char *rest;
    const char *scheme = strtok_r(copy, " \t", &rest);
    const char *secret = strtok_r(NULL, " \t", &rest);
    if (!scheme || !secret || strcasecmp(scheme, "Bearer") != 0 || strtok_r(NULL, " \t", &rest))
        return reply_error(request, ERROR_BAD_TOKEN, "the Authorization header must read 'Bearer TOKEN'");
    return master_token_job(secret) ? find_by_master_token(request, secret) : find_by_token(request, secret);
}

static bool find_by_socket(struct request *request)
{
    int fd = MHD_get_connection_info(request->connection, MHD_CONNECTION_INFO_CONNECTION_FD)->connect_fd;
    struct ucred peer;
    if (getsockopt(fd, SOL_SOCKET, SO_PEERCRED, &peer, &(socklen_t){sizeof peer}) < 0)
        return reply_error(request, ERROR_INTERNAL, "cannot tell who is calling: %s", strerror(errno));
    bool own = peer.uid == geteuid();
    if (own)
        text_copy(request->caller.user, NAME_SIZE, request->api->own_user);
    else
        accounts_name(&request->api->accounts, peer.uid, request->caller.user);
    request->caller.admin = own || peer.uid == 0;
    return true;
}

bool identity_find(struct request *request)
{
    const char *header = request_header(request, MHD_HTTP_HEADER_AUTHORIZATION);
    if (header)
        return find_by_header(request, header);
    return !request->listener->local || find_by_socket(request);
}

bool identity_speaks_for(const struct identity *caller, const char *user)
{
    return caller->admin || (caller->user[0] && !caller->master_of && strcmp(caller->user, user) == 0);
}

bool identity_owns_job(const struct identity *caller, const struct job_record *job)
{
    return caller->master_of == job->id || identity_speaks_for(caller, job->user);
}

bool identity_check_job(struct request *request, const struct job_record *job, const char *action)
{
    return identity_owns_job(&request->caller, job) ||
           reply_error(request, ERROR_FORBIDDEN,
                       "job %" PRIu64 " belongs to %s: only they, its own master or an admin may %s", job->id,
                       job->user, action);
}

bool identity_check_user(struct request *request, const struct job_record *job, const char *action)
{
    return identity_speaks_for(&request->caller, job->user) ||
           reply_error(request, ERROR_FORBIDDEN,
                       "job %" PRIu64 " belongs to %s: only they or an admin may %s", job->id, job->user,
                       action);
}

bool identity_controls_job(const struct request *request, const struct job_record *job)
{
    return identity_speaks_for(&request->caller, job->user) || identity_administers(request, job->queue);
}

bool identity_check_control(struct request *request, const struct job_record *job, const char *action)
{
    return identity_controls_job(request, job) ||
           reply_error(request, ERROR_FORBIDDEN,
                       "job %" PRIu64
                       " belongs to %s: only they, an administrator of queue '%s' or an admin may %s",
                       job->id, job->user, job->queue, action);
}

bool identity_administers(const struct request *request, const char *queue)
{
    const struct identity *caller = &request->caller;
    if (!caller->user[0] || caller->master_of)
        return false;
    group_list groups = accounts_groups(&request->api->accounts, caller->user);
    struct principal who = principal_of(caller->user, &groups);
    bool administers = view_may_administer(request->api->cluster, queue, &who);
    groups_free(&groups);
    return administers;
}

bool identity_choose_user(struct request *request, const char *named, char user[NAME_SIZE])
{
    const char *name = named ? named : request->caller.user;
    if (!identity_speaks_for(&request->caller, name))
        return reply_error(request, ERROR_FORBIDDEN, "only an admin may name another user, and %s is not one",
                           request->caller.user);
    if (!accounts_find(&request->api->accounts, name, user))
        return reply_error(request, ERROR_UNKNOWN_USER,
                           "unknown user '%s': the allocator's host has no such account", name);
    return true;
}

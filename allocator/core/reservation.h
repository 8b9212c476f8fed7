/* The life of a reservation, and following the plans as the wall clock moves.
 *
 * Beneath a reservable queue are leaves that users never name: one for its ordinary jobs, which is guaranteed
 * what is not booked now, and one for each reservation that has jobs. */
#pragma once

#include "allocator/core/plan.h"

size_t reservation_position(const struct cluster *cluster, uint64_t id);
struct reservation *reservation_find(const struct cluster *cluster, uint64_t id);
void reservation_to_record(const struct cluster *cluster, const struct reservation *reservation,
                           struct reservation_record *out);
void reservation_save(struct cluster *cluster, const struct reservation *reservation);
void reservation_free_parts(struct reservation *reservation);

/* Both take over the draft's stages and slots. */
struct reservation *reservation_enter(struct cluster *cluster, const struct reservation *draft);
void reservation_replace(struct cluster *cluster, struct reservation *reservation,
                         const struct reservation *draft);
void reservation_delete(struct cluster *cluster, struct reservation *reservation);

/* Brings amounts and guarantees up to the present, and ends what is over. */
void reservations_follow(struct cluster *cluster);
/* For the cluster's end, after its jobs. */
void reservations_destroy(struct cluster *cluster);

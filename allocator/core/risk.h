/* Marks the bookings that a shrunken plan cannot serve in full. */
#pragma once

#include "allocator/core/model.h"

/* A plan counts as shrunken after node_timeout. If a node has just been lost, that time has already passed.
 */
void plans_assess_risk(struct cluster *cluster, bool node_lost);

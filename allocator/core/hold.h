/* Turns holds into promotions, which is what their borrowers really want. */
#pragma once

#include "allocator/core/model.h"

/* On each node that has changed, promotes the borrowers that have a hold elsewhere: into free room, or into
 * room held there for another borrower, which gets their hold in exchange. */
void holds_settle(struct cluster *cluster);
